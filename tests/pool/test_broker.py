import shutil
import subprocess
from types import SimpleNamespace

import celery
import pytest

from flue_workers.errors import SetupError
from flue_workers.pool.broker import broker_configuration
from tests.pool.toy_app import build
from tests.pool.toy_worker import SHARED_KEYS
from tests.support import free_port, until


def test_the_pool_works_through_an_outage_and_takes_work_after_it(start_worker, redis_server):
    worker = start_worker()
    worker.begin("crashes", "crash")
    worker.begin("survives", isolate=True)

    redis_server.kill()
    worker.wait_for_log("Cannot reach the broker")
    worker.release("crashes")
    assert worker.failure("crashes") == "CRASHED_ALONE"

    redis_server.start()
    worker.complete("after-restart")
    redis_server.flush()
    worker.complete("after-flush")
    until(lambda: [job["id"] for job in worker.inspect("active")] == ["survives"])
    assert worker.log().count("Cannot reach the broker") == 1

    redis_server.kill()
    worker.release("survives")
    assert worker.terminate() == 0
    assert "Traceback" not in worker.log()


def test_a_broker_that_connects_and_then_refuses_is_not_tried_in_a_tight_loop(start_worker, redis_server):
    worker = start_worker()
    redis_server.follow(SimpleNamespace(port=free_port()))
    try:
        # Celery raises an alarm at the sixth in a second.
        worker.wait_until(lambda: worker.log().count("Connection to broker lost") > 7)
    finally:
        redis_server.follow(None)
    worker.complete("after")
    assert "CRITICAL" not in worker.log()


def test_a_worker_waits_for_its_broker_at_start(start_worker, redis_server):
    redis_server.stop()
    worker = start_worker(wait=False)
    worker.wait_for_log("Cannot reach the broker")
    redis_server.start()
    assert worker.complete("first")


def test_a_worker_keeps_to_its_prefix_and_leaves_no_keys_when_killed(start_worker, redis_server):
    with redis_server.client() as redis, redis.pubsub() as everything:
        everything.psubscribe("*")
        worker = start_worker(env={"CELERY_BROKER_URL": "memory://", "CELERY_RESULT_BACKEND": "nonsense://"})
        worker.begin("running")
        worker.kill()
        assert set(redis_server.keys()) <= SHARED_KEYS

        worker.celery.control.revoke("anything")
        channels = {message["channel"] for message in iter(lambda: everything.get_message(timeout=0.1), None)}
    assert {"toy:/0.celery.pidbox", "toy:/0.celeryev/worker.online"} <= channels
    assert all(channel.startswith("toy:") for channel in channels - {"*"})


def test_a_unix_socket_with_a_password_works_and_the_password_stays_private(start_worker, redis_server):
    path = redis_server.directory / "redis.sock"
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    options = ["--port", "0", "--unixsocket", path, "--save", "", "--requirepass", "open;s@me"]
    with subprocess.Popen([program, *options], cwd=path.parent, stdout=subprocess.DEVNULL) as server:
        try:
            until(path.exists)
            worker = start_worker(url=f"unix://{path}?db=2&password=open%3Bs%40me")
            worker.complete("first")
            assert "open%3B" not in f"{worker.inspect('stats')} {worker.inspect('conf')} {worker.log()}"
        finally:
            server.terminate()


def test_tls_checks_certificates_unless_told_otherwise():
    def tls(url):
        return build(url).connection_for_read().ssl

    assert tls("rediss://localhost") == {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    assert tls("rediss://localhost?ssl_cert_reqs=none&ssl_ca_certs=/ca.pem").items() >= {
        ("ssl_cert_reqs", "none"),
        ("ssl_ca_certs", "/ca.pem"),
    }


def test_a_url_means_what_it_means_to_redis_py():
    connection = build("redis://me:p%40ss;word@localhost:7000?db=3&socket_timeout=9").connection_for_read()
    found = (connection.userid, connection.password, connection.port, connection.virtual_host)
    assert found == ("me", "p@ss;word", 7000, "3")
    with pytest.raises(SetupError, match="FLUE_REDIS_URL"):
        broker_configuration("amqp://localhost", "flue:")


def test_the_app_keeps_apart_from_other_celery_apps():
    ours = build("redis://localhost")
    ours.set_current()
    ours.set_default()
    assert celery.current_app.main != ours.main
    assert "act" in ours.tasks
    assert "act" not in celery.Celery(set_as_current=False).tasks
