import os
import signal

from tests.pool.toy_worker import expect_exit
from tests.support import until


def test_a_task_that_raises_fails_alone(start_worker):
    worker = start_worker()
    pid = worker.begin("raises", "raise")
    worker.begin("exits", "exit")
    assert worker.failure("raises") == worker.failure("exits") == "RAISED"
    assert worker.complete("next") == pid
    assert "no room" in worker.log()


def test_a_crash_tells_whether_its_job_was_alone(start_worker):
    worker = start_worker()
    worker.release("alone")
    first = worker.begin("alone", "crash")
    assert worker.failure("alone") == "CRASHED_ALONE"

    assert worker.begin("neighbour") != first
    worker.release("culprit")
    worker.begin("culprit", "crash")
    assert worker.failure("culprit") == worker.failure("neighbour") == "CRASHED_AMONG_OTHERS"

    worker.complete("next")
    until(lambda: worker.inspect("active") == [])
    assert len(worker.notes("preload")) == 1
    assert {child["threads"] for child in worker.notes("child")} == {1}


def test_a_job_that_its_dead_child_never_began_runs_elsewhere(start_worker):
    worker = start_worker()
    (pid,) = worker.inspect("stats")["pool"]["processes"]
    os.kill(pid, signal.SIGSTOP)
    worker.send("unread")
    until(lambda: any(child["jobs"] for child in worker.inspect("stats")["pool"]["children"]))
    os.kill(pid, signal.SIGKILL)
    assert worker.expect("end", job="unread")["pid"] != pid
    assert not worker.notes("failure")


def test_work_waits_for_a_child_that_can_start(start_worker, tmp_path):
    (tmp_path / "cannot-start").touch()
    worker = start_worker(wait=False)
    worker.send("patient")
    worker.expect("cannot-start")
    (tmp_path / "cannot-start").unlink()
    worker.expect("end", job="patient")
    assert not worker.notes("failure")


def test_children_die_with_their_parent_even_when_stuck(start_worker):
    worker = start_worker()
    worker.begin("stuck", "hold the GIL")
    assert len(worker.children()) == 3
    worker.kill(group=False)
    until(lambda: not worker.group())


def test_the_worker_exits_if_it_can_fork_no_more(start_worker):
    worker = start_worker()
    pid = worker.begin("running")
    os.kill(worker.inspect("stats")["pool"]["zygote"], signal.SIGKILL)
    assert worker.wait() == 1
    assert worker.failure("running") == "BYSTANDER"
    expect_exit(pid)
