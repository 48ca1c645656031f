"""Waits at the edges: a timer that falls due during a review, and a parent that ends beside its child."""

import asyncio

from flue_workers.conversation import settlements
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.waits import Call
from flue_workers.ledger import stream
from flue_workers.ledger.cluster import agenda
from flue_workers.ledger.submissions import attempts, recovery, settling, submissions
from flue_workers.ledger.waits import opening, parking, waits
from flue_workers.ledger.waits.opening import ChildTask, WaitRequest
from flue_workers.settings import Settings
from tests.ledger.conftest import AGENT
from tests.ledger.test_batches import claims_on, locked, on_postgresql
from tests.support import query, until


async def waiting_for(ledger, call, child=None):
    (claim,) = await claims_on(ledger, "parent")
    await ledger(attempts.start_many, [attempts.StartRequest(claim, "attempt", 0)])
    await ledger(opening.open_for_steps, claim, [WaitRequest("wait", call, "step", child)], None, Settings())
    return claim, await ledger(waits.get, "wait")


async def waiting_for_child(ledger):
    return await waiting_for(
        ledger, Call("delegation", "key", "a", None), ChildTask(AGENT, "c", Message("hi"))
    )


async def test_a_timer_that_falls_due_during_a_review_is_left_for_the_next(ledger):
    claim, wait = await waiting_for(ledger, Call("sleep", "key", "nap", None, expires_after=0))

    def review_begun_earlier(tx):
        row = submissions.try_lock(tx, [claim.submission])[0]
        tx.note_time({"now": wait.expires_at - 1})
        parking.review_held(tx, *row)

    await ledger(review_begun_earlier)
    await ledger(parking.review, [claim.submission])
    assert (await ledger(waits.get, "wait")).answer == parking.EXPIRED


async def test_a_child_that_is_overdue_with_its_parent_settles_once(ledger, database_url):
    claim, wait = await waiting_for_child(ledger)

    def settle_both(tx):
        queues = settling.try_lock_queues(tx, submissions.try_lock(tx, [claim.submission, wait.child_id]))
        queues.sort(key=lambda queue: queue.instance.uid != claim.instance)
        settling.take_over(tx, [(queue, settlements.timed_out(1)) for queue in queues])
        return queues[1].instance.uid

    chunks = (await ledger(stream.read_since, await ledger(settle_both), 1)).chunks
    assert [each["outcome"] for each in chunks if each["type"] == "submission-settled"] == ["failed"]


@on_postgresql
async def test_an_abort_holds_no_wait_while_a_child_holds_its_own_row(ledger, database_url):
    claim, wait = await waiting_for_child(ledger)
    await ledger(recovery.release, claim, "handed_over")
    async with locked(database_url, "flue_submissions", "id", wait.child_id):
        aborting = asyncio.create_task(ledger(settling.abort_submission, claim.instance, None))
        blocked = (
            "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        )
        await asyncio.to_thread(until, lambda: query(database_url, blocked))
        assert query(database_url, "SELECT id FROM flue_waits FOR UPDATE SKIP LOCKED")
    assert await aborting


async def test_a_run_with_many_due_waits_counts_once_among_those_that_are_due(ledger):
    claims = await claims_on(ledger, "many", "one")
    for claim, count in zip(claims, (5, 1), strict=True):
        await ledger(attempts.start_many, [attempts.StartRequest(claim, "attempt", 0)])
        names = [f"{claim.submission}{number}" for number in range(count)]
        naps = [WaitRequest(name, Call("sleep", name, "nap", None, expires_after=0), name) for name in names]
        await ledger(opening.open_for_steps, claim, naps, None, Settings())
    assert await ledger(agenda.due, "waits", 2) == [claim.submission for claim in claims]
