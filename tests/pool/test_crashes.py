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


def test_work_waits_for_a_replacement_that_can_start(start_worker, tmp_path):
    worker = start_worker()
    (tmp_path / "cannot-start").touch()
    worker.begin("culprit", "crash")
    worker.release("culprit")
    worker.expect("cannot-start")
    worker.send("patient")
    (tmp_path / "cannot-start").unlink()
    worker.expect("end", job="patient")
    assert not worker.notes("failure", job="patient")


def test_a_worker_whose_first_children_cannot_start_exits(start_worker, tmp_path):
    (tmp_path / "cannot-start").touch()
    worker = start_worker(wait=False)
    assert worker.wait() == 1
    assert "Cannot start." in worker.log()


def test_a_child_that_is_slow_to_start_is_not_taken_for_blocked(start_worker, tmp_path):
    worker = start_worker(blocked_limit=1, start_limit=3)
    (tmp_path / "slow-start").touch()
    worker.send("suspect", isolate=True)
    worker.wait_for_log("did not start within 3 s")
    until(lambda: "error" in worker.inspect("ping"))
    (tmp_path / "slow-start").unlink()
    worker.expect("end", job="suspect")
    # A child may finish its job before the parent has read that it is ready.
    until(lambda: worker.inspect("ping") == {"ok": "pong"})
    assert "blocked" not in worker.log()


def test_a_worker_whose_only_replacement_hangs_as_it_starts_says_so(start_worker, tmp_path):
    worker = start_worker(blocked_limit=1)
    (tmp_path / "slow-start").touch()
    os.kill(worker.complete("first"), signal.SIGKILL)
    until(lambda: "error" in worker.inspect("ping"))
    (tmp_path / "slow-start").unlink()
    until(lambda: "ok" in worker.inspect("ping"))


def test_a_worker_whose_spare_could_not_start_keeps_trying(start_worker, tmp_path):
    worker = start_worker()
    pid = worker.begin("frozen")
    (tmp_path / "cannot-start").touch()
    os.kill(pid, signal.SIGSTOP)
    until(lambda: "error" in worker.inspect("ping"))
    os.kill(pid, signal.SIGCONT)
    worker.complete("thawed")
    (tmp_path / "cannot-start").unlink()
    until(lambda: "ok" in worker.inspect("ping"))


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
