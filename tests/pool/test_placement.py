from collections import Counter

from flue_workers.pool.asyncio_pool.child_handle import ChildHandle
from flue_workers.pool.asyncio_pool.job import Lane
from flue_workers.pool.asyncio_pool.placement import any_responsive, least_loaded
from flue_workers.pool.asyncio_pool.turnstile import GROUP_SIZE
from tests.pool.toy_worker import expect_exit


def test_jobs_spread_over_children_and_wait_beyond_the_slots(start_worker):
    worker = start_worker(processes=2, slots=2)
    pids = [worker.begin(job) for job in "abcd"]
    assert sorted(Counter(pids).values()) == [2, 2]

    worker.send("extra")
    assert worker.complete("drive", task="control") not in pids
    worker.wait_until(lambda: [job["id"] for job in worker.inspect("reserved")] == ["extra"])
    assert not worker.notes("start", job="extra")

    worker.release("c")
    assert worker.expect("end", job="extra")["pid"] == pids[2]


def test_a_tenants_lone_job_passes_another_tenants_queue(start_worker):
    worker = start_worker(processes=1, slots=1)
    worker.begin("first", tenant="busy")
    for job, tenant in (("second", "busy"), ("third", "busy"), ("lone", "other")):
        worker.send(job, tenant=tenant)
    worker.wait_until(lambda: len(worker.inspect("reserved")) == 3)
    worker.release("first")
    worker.expect("end", job="third")
    assert [note["job"] for note in worker.notes("start")] == ["first", "lone", "second", "third"]


def test_suspects_get_a_fresh_child_each_up_to_a_cap(start_worker):
    worker = start_worker()
    ordinary = worker.begin("ordinary")
    quarantined = {worker.begin(job, isolate=True) for job in "abcd"}
    assert len(quarantined) == 4 and ordinary not in quarantined
    assert worker.begin("e", isolate=True) in quarantined

    for job in "abcde":
        worker.release(job)
    for pid in quarantined:
        expect_exit(pid)
    assert not worker.notes("failure")


def test_a_message_for_a_held_job_is_dropped(start_worker):
    worker = start_worker()
    worker.begin("twice")
    worker.send("twice", "wait")
    worker.complete("later")
    assert len(worker.notes("start", job="twice")) == 1
    worker.wait_until(lambda: [job["id"] for job in worker.inspect("active")] == ["twice"])
    assert "twice" not in worker.log()


def test_unknown_and_malformed_messages_are_dropped(start_worker):
    worker = start_worker()
    worker.send("first", task="from-the-future")
    worker.send("second", task="from-the-future")
    worker.send("third", time_limit="soon")
    worker.send("fourth", serializer="pickle")
    worker.complete("known")
    assert worker.log().count("from-the-future") == 1
    assert worker.log().count("malformed") == 2
    assert len(worker.notes("start")) == 1


def test_a_thousand_threads_can_wait_at_once(start_worker):
    assert start_worker().complete("threads", how="fill threads")


def test_a_key_returns_to_its_child_unless_that_is_much_busier():
    first, second = ChildHandle(Lane.WORK), ChildHandle(Lane.WORK)
    first.ready = second.ready = True
    first.unanswered_since = second.unanswered_since = None
    second.jobs, second.recent_keys = dict.fromkeys("abc"), {"known": None}
    assert least_loaded([first, second], 100, "known") is second
    assert least_loaded([first, second], 100, "new") is first
    second.jobs = dict.fromkeys("abcdefghi")
    assert least_loaded([first, second], 100, "known") is first


def test_a_child_with_a_group_still_to_start_gets_no_more():
    child = ChildHandle(Lane.WORK)
    child.ready, child.unanswered_since, child.unstarted = True, None, dict.fromkeys(range(GROUP_SIZE))
    assert least_loaded([child], 100) is None
    assert least_loaded([child], 100, is_express=True) is child
    child.unstarted.popitem()
    assert least_loaded([child], 100) is child


def test_an_unresponsive_child_gets_no_work():
    blocked, busy = ChildHandle(Lane.WORK), ChildHandle(Lane.WORK)
    blocked.ready = busy.ready = True
    blocked.unanswered_since -= 10
    busy.unanswered_since, busy.jobs = None, dict.fromkeys("abc")
    assert least_loaded([blocked, busy], slots=4) is any_responsive([blocked, busy]) is busy
    assert least_loaded([blocked, busy], slots=3) is None
