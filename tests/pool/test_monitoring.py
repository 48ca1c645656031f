import pytest

from tests.pool.celery_process import CeleryProcess
from tests.support import free_port, http, until


def test_revokes_reach_the_observer_and_cancel_nothing(start_worker):
    worker = start_worker(slots=2)
    worker.begin("revoked")
    worker.begin("terminated")
    worker.send("waiting")
    worker.complete("drive", task="control")

    worker.celery.control.revoke(["revoked", "waiting", "unsent"])
    worker.celery.control.terminate("terminated")
    worker.expect("revoke", job="terminated")
    worker.send("unsent")
    worker.expect("revoke", job="unsent")
    assert sorted(note["job"] for note in worker.notes("revoke")) == [
        "revoked",
        "terminated",
        "unsent",
        "waiting",
    ]

    for job in ("revoked", "terminated"):
        worker.release(job)
        worker.expect("end", job=job)
    assert "WARNING" not in worker.log()


@pytest.fixture
def flower(tmp_path, redis_url):
    port = free_port()
    args = ["flower", "--address=127.0.0.1", f"--port={port}"]
    process = CeleryProcess(args, tmp_path, redis_url, {}, {"FLOWER_UNAUTHENTICATED_API": "true"})
    process.url = f"http://127.0.0.1:{port}"
    yield process
    process.kill()


def test_flower_shows_and_terminates_tasks(flower, start_worker, redis_server):
    worker = start_worker()
    with redis_server.client() as redis:
        flower.wait_until(lambda: redis.pubsub_numpat() == 2)

    def tasks():
        return http.get(f"{flower.url}/api/tasks").json()

    worker.complete("drive", task="control")
    worker.complete("fine")
    worker.send("broken", "raise")
    worker.begin("long")
    worker.begin("stopped")
    http.post(f"{flower.url}/api/task/revoke/stopped?terminate=true").raise_for_status()
    worker.expect("revoke", job="stopped")
    worker.release("stopped")
    worker.expect("end", job="stopped")
    worker.complete("last")

    expected = {
        "fine": "SUCCESS",
        "broken": "FAILURE",
        "long": "STARTED",
        "stopped": "REVOKED",
        "last": "SUCCESS",
    }
    until(lambda: {job: task["state"] for job, task in tasks().items()} == expected)
    assert tasks()["broken"]["exception"] == "MemoryError('no room')"

    (name,) = until(lambda: http.get(f"{flower.url}/api/workers?refresh=true").json())
    assert http.get(f"{flower.url}/worker/{name}").status_code == 200
    assert "fine" not in worker.log()
