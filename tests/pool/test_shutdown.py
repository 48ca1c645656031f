import signal

import pytest

from tests.pool.toy_worker import SHARED_KEYS


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_group_drains_the_children(start_worker, redis_server, number):
    worker = start_worker(slots=2)
    pid = worker.begin("polite", "wait for drain")
    worker.begin("finishing")
    worker.send("waiting")
    worker.complete("drive", task="control")

    worker.signal(number, group=True)
    worker.expect("end", job="polite")
    assert worker.notes("draining")
    assert worker.failure("waiting") == "BYSTANDER"
    worker.release("finishing")

    assert worker.wait() == 0
    assert worker.notes("end", job="finishing") and worker.notes("close", pid=pid)
    assert worker.group() == []
    assert set(redis_server.keys()) <= SHARED_KEYS


def test_jobs_that_outstay_the_grace_period_are_killed(start_worker):
    worker = start_worker(shutdown_grace=0)
    worker.begin("stubborn")
    assert worker.terminate() == 0
    assert worker.failure("stubborn") == "BYSTANDER"
    assert worker.group() == []


def test_a_second_ctrl_c_does_not_wait(start_worker):
    worker = start_worker(shutdown_grace=600)
    worker.begin("stubborn")
    worker.signal(signal.SIGINT)
    worker.expect("drain")
    worker.signal(signal.SIGINT)
    assert worker.wait() == 0
    assert worker.failure("stubborn") == "BYSTANDER"
