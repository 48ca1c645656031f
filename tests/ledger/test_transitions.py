"""One suite for both databases: each verb holds its precondition, whoever races it."""

import asyncio

import pytest

from flue_workers.address import Address
from flue_workers.conversation import chunks, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.usage import Usage
from flue_workers.conversation.waits import Call
from flue_workers.errors import InstanceDeleted, Refusal, Superseded
from flue_workers.ledger import effects, stream
from flue_workers.ledger.instances import deletion, instances
from flue_workers.ledger.reports import reports
from flue_workers.ledger.stream import Append
from flue_workers.ledger.submissions import attempts, claims, fence, recovery, settling, submissions
from flue_workers.ledger.waits import parking
from flue_workers.ledger.waits.answers import answer_request
from flue_workers.settings import Settings
from tests.ledger.conftest import HERE

NOTE = Batch(notes=[{"type": "step", "key": "k", "value": "\0\ud800"}])


async def start(ledger, claim, attempt_id):
    return await ledger(fence.alone, attempts.start_many, attempts.StartRequest(claim, attempt_id, 0))


async def append(ledger, request):
    return await ledger(fence.alone, stream.append_many, request)


async def running(ledger, address=HERE):
    await ledger.add_worker()
    await ledger.admit(address=address, candidates=["w"])
    claim = ledger.last(effects.AttemptDue).claim
    await start(ledger, claim, "run-1")
    return claim


async def finish(ledger, claim, number=1):
    tail = settling.Tail(number, Batch(), Usage(), False)
    return await ledger(
        fence.alone, settling.finish_many, settling.SettleRequest(claim, settlements.completed(""), tail)
    )


async def statuses(ledger):
    line = await ledger(lambda tx: submissions.lock_queue(tx, instances.find(tx, HERE)))
    return [each.status for each in line]


async def test_racing_first_messages_make_one_instance_and_one_head(ledger):
    admitted = await asyncio.gather(*(ledger.admit() for _ in range(20)))
    assert len({each.uid for each in admitted}) == 1
    assert await statuses(ledger) == ["ready"] + ["queued"] * 19


async def test_racing_uses_of_one_key_make_one_submission(ledger):
    admitted = await asyncio.gather(*(ledger.admit(idempotency_key="k") for _ in range(20)))
    assert len({each.submission_id for each in admitted}) == 1
    assert sum(not each.deduplicated for each in admitted) == 1


async def test_a_repeated_key_wins_over_a_uid_condition(ledger):
    first = await ledger.admit(idempotency_key="k", only_new=True)
    assert (await ledger.admit(idempotency_key="k", only_new=True)).submission_id == first.submission_id
    assert (await ledger.admit(idempotency_key="k", only_uid="other")).submission_id == first.submission_id


async def test_a_refusal_leaves_no_instance_behind(ledger):
    limits = Settings(max_queued_per_tenant=1)
    await ledger.admit(address=Address.root("default", "a", "other"), limits=limits)
    with pytest.raises(Refusal, match="waiting"):
        await ledger.admit(limits=limits)
    assert await ledger(instances.find, HERE) is None


async def test_admission_claims_only_a_free_slot_and_passes_nobody(ledger):
    await ledger.add_worker(slots=1)
    await ledger.admit(address=Address.root("default", "a", "first"), candidates=["w"])
    await ledger.admit(address=Address.root("default", "a", "second"), candidates=["w"])
    await finish(ledger, ledger.last(effects.AttemptDue).claim)
    await ledger.admit(candidates=["w"])
    assert await statuses(ledger) == ["ready"]
    assert sum(isinstance(effect, effects.AttemptDue) for effect in ledger.effects) == 1


async def test_a_claim_is_taken_up_once_but_its_taker_may_ask_again(ledger):
    claim = await running(ledger)
    with pytest.raises(Superseded):
        await start(ledger, claim, "run-2")
    assert (await start(ledger, claim, "run-1")).submission.attempts == 1


async def test_a_superseded_attempt_cannot_append_join_or_settle(ledger):
    claim = await running(ledger)
    await ledger(recovery.release, claim, "worker_lost")
    assert await ledger(stream.append_many, [Append.of(claim, 1, NOTE)]) == [None]
    for write in (
        append(ledger, Append.of(claim, 1, NOTE)),
        ledger(attempts.join, claim, 0),
        finish(ledger, claim),
    ):
        with pytest.raises(Superseded):
            await write
    assert await ledger(stream.head, claim.instance) == 0


async def test_a_group_commit_writes_the_claims_that_stand_and_no_others(ledger):
    stale, live = await running(ledger), await running(ledger, Address.root("default", "a", "other"))
    await ledger(deletion.delete_at, HERE)
    receipts = await ledger(stream.append_many, [Append.of(stale, 1, NOTE), Append.of(live, 1, NOTE)])
    assert [receipt is not None for receipt in receipts] == [False, True]
    assert await ledger(stream.read_batches, live.instance) == [NOTE]
    with pytest.raises(InstanceDeleted):
        await append(ledger, Append.of(stale, 1, NOTE))


async def test_an_append_that_is_sent_again_lands_once(ledger):
    claim = await running(ledger)
    await ledger(stream.append_many, [Append.of(claim, 1, NOTE)])
    await append(ledger, Append.of(claim, 1, NOTE))
    assert await ledger(stream.read_batches, claim.instance) == [NOTE]


async def test_input_that_arrives_as_the_reply_ends_joins_it(ledger):
    claim = await running(ledger)
    guest = await ledger.admit()
    await ledger.admit(when_busy="queue")
    await ledger.admit()
    assert await finish(ledger, claim) == "more input"
    assert [each.submission_id for each in await ledger(attempts.join, claim, 1)] == [guest.submission_id]
    assert (await finish(ledger, claim)).outcome == "completed"
    assert await statuses(ledger) == ["ready", "queued"]


async def test_an_abort_that_beats_the_settlement_decides_it(ledger):
    claim = await running(ledger)
    await ledger.admit()
    assert await ledger(settling.abort_at, HERE)
    await ledger.admit("after the abort")
    assert (await finish(ledger, claim)).outcome == "aborted"
    settled = [effect for effect in ledger.effects if isinstance(effect, effects.Settled)]
    assert [(each.submission.seq, each.settlement.outcome) for each in settled] == [
        (1, "aborted"),
        (2, "aborted"),
    ]
    assert await statuses(ledger) == ["ready"]


async def test_a_repeated_approval_does_not_answer_a_later_question_about_that_call(ledger):
    async def park(claim, call):
        await ledger(parking.park, claim, parking.Parking([call], Usage(), None, {}, None), Settings())

    claim = await running(ledger)
    await append(ledger, Append.of(claim, 1, Batch([chunks.message_started("m", claim.submission)])))
    await park(claim, Call("approval", "call", "pay", {}))
    instance = await ledger(instances.find, HERE)
    await ledger(answer_request, instance, "call", {"approved": True})
    await ledger(lambda tx: claims.claim_oldest(tx, {claims.backlogs(tx)[0]: ["w"]}))
    await park(ledger.last(effects.AttemptDue).claim, Call("interrupted", "call", "pay", {}, starts=1))

    await ledger(answer_request, instance, "call", {"approved": True})
    assert await statuses(ledger) == ["waiting"]
    (request,) = await ledger(reports.open_requests, instance.uid)
    await ledger(
        answer_request, instance, request.request(seen_from=instance.uid)["toolCallId"], {"approved": False}
    )
    assert await statuses(ledger) == ["ready"]
