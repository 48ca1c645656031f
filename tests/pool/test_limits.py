import time

import pytest

from tests.pool.toy_worker import expect_exit
from tests.support import is_running

LIMITS = {"soft_time_limit": 0.2, "time_limit": 0.5}


def test_the_soft_limit_cancels_the_job_and_spares_its_process(start_worker):
    worker = start_worker()
    pid = worker.begin("slow", soft_time_limit=0.1, time_limit=60)
    assert worker.failure("slow") == "RAISED"
    assert "SoftTimeLimitExceeded" in worker.log()
    assert worker.complete("next") == pid


def test_a_child_with_a_deaf_job_is_replaced_and_ends_once_its_neighbours_have_left(start_worker):
    worker = start_worker()
    pid = worker.begin("neighbour")
    worker.begin("deaf", "swallow cancellation", **LIMITS)
    assert worker.failure("deaf") == "TIMED_OUT"
    worker.expect("drain", pid=pid)
    assert worker.complete("next") != pid

    worker.release("deaf")
    worker.expect("end", job="deaf")
    assert is_running(pid)
    worker.release("neighbour")
    expect_exit(pid)
    assert worker.notes("end", job="neighbour") and worker.notes("close", pid=pid)
    assert len(worker.notes("failure")) == 1


def test_a_child_with_an_abandoned_thread_can_retire_itself(start_worker):
    worker = start_worker()
    pid = worker.begin("thread", "sleep in a thread", soft_time_limit=0.2, time_limit=60)
    expect_exit(pid)
    assert worker.complete("next") != pid


@pytest.mark.parametrize("how", ["block the loop", "hold the GIL"])
def test_a_child_blocked_past_a_hard_limit_is_killed(start_worker, how):
    worker = start_worker()
    pid = worker.begin("neighbour")
    worker.begin("stuck", how, **LIMITS)
    assert worker.complete("drive", task="control") != pid
    assert worker.failure("stuck") == "TIMED_OUT"
    assert worker.failure("neighbour") == "BYSTANDER"
    expect_exit(pid)
    assert worker.complete("next") != pid


def test_a_child_that_stays_blocked_is_killed_without_any_limit(start_worker):
    worker = start_worker(blocked_limit=2)
    pid = worker.begin("stuck", "block the loop")
    assert worker.failure("stuck") == "CRASHED_ALONE"
    expect_exit(pid)


def test_retired_children_are_capped(start_worker):
    worker = start_worker(max_retired=1)
    older = worker.begin("older")
    worker.send("first", "sleep in a thread", soft_time_limit=0.2)
    worker.expect("drain", pid=older)
    newer = worker.begin("newer")
    worker.send("second", "sleep in a thread", soft_time_limit=0.2)
    assert worker.failure("older") == "BYSTANDER"
    assert not is_running(older) and is_running(newer)


def test_a_thawed_worker_keeps_its_children(start_worker):
    worker = start_worker(blocked_limit=2)
    pid = worker.begin("running")
    worker.freeze()
    time.sleep(3.2)  # The fault itself: frozen for longer than a loop may stay blocked.
    worker.thaw()
    assert worker.complete("next") == pid
    assert not worker.notes("failure")


def test_a_job_sent_to_a_loop_that_has_just_blocked_runs_once_on_a_stand_in(start_worker):
    worker = start_worker()
    blocked = worker.begin("blocker", "block until released")
    stand_in = worker.complete("next")
    assert stand_in != blocked

    worker.release("blocker")
    assert worker.expect("end", job="blocker")["pid"] == blocked
    worker.wait_until(lambda: not all(map(is_running, (blocked, stand_in))), "the spare child to leave")
    assert worker.complete("last") in (blocked, stand_in)
    assert len(worker.notes("start", job="next")) == 1
    assert not worker.notes("failure")
