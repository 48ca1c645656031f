"""Parking a submission until its tool calls are answered, and waking it again.

A parked submission holds no claim and its clock is stopped. Delegated children run on a share of
that clock, and the parent is charged the longest one's time when it wakes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from flue_workers import refusals
from flue_workers.conversation import chunks, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.usage import Usage
from flue_workers.conversation.waits import Call, Wait
from flue_workers.definition import AgentDefinition
from flue_workers.errors import Refusal
from flue_workers.ids import new_id
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import Asked, DriveDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import admission, attempts, claims, fence, settling, submissions
from flue_workers.ledger.waits import waits
from flue_workers.settings import Settings

EXPIRED = {"approved": False, "reason": "Nobody answered before the request expired.", "expired": True}


@dataclass(frozen=True)
class Parking:
    calls: list[Call]
    spent: Usage
    expires_after: float | None
    delegates: Mapping[str, AgentDefinition]
    traceparent: str | None


def park(tx: Transaction, claim: Claim, parking: Parking, limits: Settings) -> None:
    """Children are created in this one transaction, so no crash can make one twice."""
    instance, submission = fence.hold_claim(tx, claim)
    if _settle_if_aborted(tx, instance, submission):
        return
    assert submission.deadline is not None
    clock = {"time_left": submission.deadline - tx.now, "deadline": None, "ready_at": tx.now}
    _give_up_claim(tx, instance, submission, "waiting", **clock, **vars(parking.spent))

    earlier = waits.of_submission(tx, submission.id)
    delegated = sum(wait.child_id is not None for wait in earlier)
    # Waits are listed by id, and a person should see them in the order in which the model asked.
    wait_ids = sorted(new_id("wait") for _ in parking.calls)
    for wait_id, call in zip(wait_ids, parking.calls, strict=True):
        if call.kind == "delegation":
            delegated += 1
            _delegate(tx, instance, submission, call, parking, limits, delegated)
        else:
            if call.kind == "interrupted" and any(wait.call.id == call.id for wait in earlier):
                call = replace(call, is_asked_again=True)
            expires_after = call.expires_after or parking.expires_after
            expires_at = expires_after and tx.now + expires_after
            wait = waits.get(tx, waits.add(tx, submission, call, wait_id=wait_id, expires_at=expires_at))
            assert wait is not None
            if call.kind != "client":
                tx.effects.append(Asked(instance, wait.request(seen_from=instance.uid)))
    review_held(tx, instance, submission)


def _delegate(
    tx: Transaction,
    instance: InstanceRow,
    submission: SubmissionRow,
    call: Call,
    parking: Parking,
    limits: Settings,
    count: int,
) -> None:
    assert call.metadata is not None
    agent = parking.delegates[call.metadata["agent"]]
    address = instance.address.child(agent.name, new_id("task"))
    try:
        if count > limits.max_delegations:
            raise refusals.too_many_delegations(limits.max_delegations)
        address.check_depth(limits.max_depth)
        child, _ = instances.lock_or_create(tx, address, instance, max_children=limits.max_children)
    except Refusal as refusal:
        waits.add(tx, submission, call, answer={"error": refusal.message})
        return
    sender = Message.from_stored(submissions.message(tx, submission.id))
    message = Message(call.metadata["task"], caller=sender.caller, context=sender.context)
    request = admission.AdmitRequest(agent=agent, message=message, traceparent=parking.traceparent)
    admission.enqueue(tx, child, request, parent=submission)
    waits.add(tx, submission, call, child_id=request.id)


def postpone(tx: Transaction, claim: Claim, seconds: float) -> None:
    """Give up the slot, and be ready again after that long. The deadline keeps running."""
    instance, submission = fence.hold_claim(tx, claim)
    if not _settle_if_aborted(tx, instance, submission):
        _give_up_claim(tx, instance, submission, "postponed", wake_at=tx.now + seconds)


def _settle_if_aborted(tx: Transaction, instance: InstanceRow, submission: SubmissionRow) -> bool:
    if submission.abort_requested:
        queue = settling.Queue(instance, submissions.lock_queue(tx, instance))
        settling.settle_many(tx, [(queue, settlements.aborted(), None)])
    return bool(submission.abort_requested)


def _give_up_claim(
    tx: Transaction, instance: InstanceRow, submission: SubmissionRow, reason: str, **changes: Any
) -> None:
    attempts.end(tx, submission, reason)
    submissions.save(tx, submission, status="waiting", **claims.unclaimed(submission), **changes)
    instances.save(tx, instance)
    # Its slot is free now.
    tx.effects.append(DriveDue())


def wake_postponed(tx: Transaction, ids: list[str]) -> int:
    """Make ready those whose time has come. Returns how many."""
    locked = [each.submission for each in submissions.try_lock(tx, ids)]
    due = [each for each in locked if each.wake_at is not None and each.wake_at <= tx.now]
    for submission in due:
        submissions.save(tx, submission, status="ready", wake_at=None, ready_at=tx.now)
    return len(due)


def review(tx: Transaction, uids: list[str]) -> int:
    """The drive's look at instances whose waits have changed or expired. Returns how many it could lock."""
    held = instances.try_lock(tx, uids)
    for instance in held.values():
        waits.mark_seen(tx, instance.uid)
        submission = submissions.oldest_unsettled(tx, instance)
        if submission and submission.status == "waiting" and submission.wake_at is None:
            review_held(tx, instance, submission)
    return len(held)


def review_held(tx: Transaction, instance: InstanceRow, submission: SubmissionRow) -> None:
    asked = waits.of_submission(tx, submission.id)
    for wait in asked:
        if has_expired(tx, wait):
            waits.record_answer(tx, wait, EXPIRED)
    _show_approvals(tx, instance, submission, asked)
    if all(wait.answer is not None for wait in asked):
        latest = [wait for wait in asked if wait.asked_at >= (submission.ready_at or 0)]
        used = max((wait.answer.get("timeUsed", 0) for wait in latest if wait.answer), default=0)
        deadline = tx.now + (submission.time_left or 0) - used
        submissions.save(tx, submission, status="ready", deadline=deadline, time_left=None)
        tx.effects.append(DriveDue())


def has_expired(tx: Transaction, wait: Wait) -> bool:
    return wait.answer is None and wait.expires_at is not None and wait.expires_at <= tx.now


def _show_approvals(
    tx: Transaction, instance: InstanceRow, submission: SubmissionRow, asked: list[Wait]
) -> None:
    """Keep the reply's `approvals` part current: a data part is something every Flue client can render."""
    requests = [wait.request(seen_from=instance.uid) for wait in _unanswered(tx, asked)]
    reply = Transcript(stream.read_since(tx, instance.uid, submission.first_batch).chunks).reply
    assert reply is not None
    shown: list[Json] = next(
        (part["data"] for part in reply["parts"] if part["type"] == f"data-{APPROVALS}"), []
    )
    if requests != shown:
        stream.append_locked(tx, instance.uid, Batch([chunks.data_part(reply["id"], APPROVALS, requests)]))
        waits.nudge_parent(tx, submission)


def _unanswered(tx: Transaction, asked: list[Wait]) -> list[Wait]:
    """Those that need an answer from outside, here or in any delegated descendant."""
    found: list[Wait] = []
    for wait in asked:
        if wait.answer is None:
            found += _unanswered(tx, waits.of_submission(tx, wait.child_id)) if wait.child_id else [wait]
    return found
