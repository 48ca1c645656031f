"""Parking a submission until what it waits for has happened, and waking it again.

A parked submission holds no claim and its clock is stopped. A child's timeout is at most the time
that its parent has left, and the time that the child used is taken off the parent's when that wakes.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flue_workers import refusals
from flue_workers.conversation import settlements
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.usage import Usage
from flue_workers.conversation.waits import Call, Wait
from flue_workers.definition import AgentDefinition
from flue_workers.ids import new_id
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import attempts, budgets, claims, fence, settling, submissions
from flue_workers.ledger.submissions.submissions import Locked
from flue_workers.ledger.waits import fan_out, opening, waits
from flue_workers.ledger.waits.opening import ChildTask, WaitRequest
from flue_workers.ledger.waits.showing import show_requests
from flue_workers.settings import Settings

EXPIRED = {"approved": False, "reason": "Nobody answered before the request expired.", "expired": True}


@dataclass(frozen=True)
class Parking:
    """What a submission waits for: a model's tool calls, all of which must be answered, or else steps."""

    calls: Sequence[Call] = ()
    #: None leaves the row's usage as it is.
    spent: Usage | None = None
    expires_after: float | None = None
    delegates: Mapping[str, AgentDefinition] = field(default_factory=dict)
    traceparent: str | None = None
    #: Steps whose waits are open already. The first to end wakes it.
    steps: Sequence[str] = ()


def park(tx: Transaction, claim: Claim, parking: Parking, limits: Settings) -> None:
    locked = instance, submission = fence.hold_claim(tx, claim)
    if _settle_if_aborted(tx, locked):
        return
    assert submission.deadline is not None
    clock = {"time_left": submission.deadline - tx.now, "deadline": None, "ready_at": tx.now}
    if parking.steps:
        # Code that has reached its next wait is not crashing, and a run may outlive many workers.
        submissions.save(tx, submission, crashes=0, shared_crashes=0)
    spent = parking.spent or submission.usage
    budgets.spend(tx, [(submission, spent)])
    _give_up_claim(tx, locked, "waiting", **clock, **vars(spent))
    if parking.calls:
        requests = _requests_for_calls(tx, submission, parking, limits)
        opening.open_all(tx, locked, requests, parking.traceparent, limits)
    show_requests(tx, instance, submission, [])
    _wake_if_done(
        tx, submission, [*parking.steps] if parking.steps else [None], waits.open_counts(tx, submission.id)
    )


def postpone(tx: Transaction, claim: Claim, seconds: float) -> None:
    """Give up the slot, and be ready again after that long. The deadline keeps running."""
    locked = fence.hold_claim(tx, claim)
    if not _settle_if_aborted(tx, locked):
        _give_up_claim(tx, locked, "postponed", wake_at=tx.now + seconds)


def wake_postponed(tx: Transaction, ids: list[str]) -> int:
    """Make ready those whose time has come. Returns how many."""
    locked = [each.submission for each in submissions.try_lock(tx, ids)]
    due = [each for each in locked if each.wake_at is not None and each.wake_at <= tx.now]
    for submission in due:
        submissions.save(tx, submission, status="ready", wake_at=None, ready_at=tx.now)
    return len(due)


def review(tx: Transaction, ids: list[str]) -> int:
    """The drive's look at submissions whose waits have changed or expired. Returns how many it locked."""
    locked = settling.try_lock_instances(tx, submissions.try_lock(tx, ids))
    for instance, submission in locked:
        review_held(tx, instance, submission)
    return len(locked)


def review_held(tx: Transaction, instance: InstanceRow, submission: SubmissionRow) -> None:
    """Act on the submission's waits that have changed. Those that ended earlier are not read again."""
    changed = waits.take_due(tx, submission.id)
    for wait in changed:
        if has_expired(tx, wait):
            waits.expire(tx, wait, EXPIRED)
    ended = [wait for wait in changed if wait.answer is not None]
    steps = {wait.step: wait.call for wait in ended if wait.step}
    limited = {step: call for step, call in steps.items() if fan_out.is_limited(call)}
    is_parked = submission.status == "waiting" and submission.time_left is not None
    counts = waits.open_counts(tx, submission.id) if limited or is_parked else {}
    fan_out.release_held(tx, submission, limited, counts)
    if is_parked:
        show_requests(tx, instance, submission, ended)
        fan_out.show_progress(tx, submission, steps, Counter(wait.step or "" for wait in ended), counts)
        used = max((wait.answer.get("timeUsed", 0) for wait in ended if wait.answer), default=0)
        _wake_if_done(tx, submission, [wait.step for wait in ended], counts, used)


def cancel_step(tx: Transaction, claim: Claim, step: str) -> None:
    """The code no longer waits for the step, so its children stop and no event is spent on it."""
    fence.hold(tx, claim)
    settling.withdraw_waits(tx, claim.submission, step)


def has_expired(tx: Transaction, wait: Wait) -> bool:
    return wait.answer is None and wait.expires_at is not None and wait.expires_at <= tx.now


def _wake_if_done(
    tx: Transaction,
    submission: SubmissionRow,
    steps: list[str | None],
    counts: waits.OpenCounts,
    used: float = 0,
) -> None:
    """Wake it if one of `steps` has ended, and no tool call is still waiting."""
    if None not in counts and any(step not in counts for step in steps):
        # The parent's own clock ran until it was parked, so only the time since then is taken off.
        left = (submission.time_left or 0) - min(used, tx.now - (submission.ready_at or 0))
        if submission.kind == "callback":
            submissions.save(tx, submission, status="ready", time_left=left)
        else:
            submissions.save(tx, submission, status="ready", deadline=tx.now + left, time_left=None)
        tx.effects.append(DriveDue())


def _settle_if_aborted(tx: Transaction, locked: Locked) -> bool:
    if is_aborted := bool(locked.submission.abort_requested):
        (queue,) = settling.try_lock_queues(tx, [locked])
        settling.settle_many(tx, [(queue, settlements.aborted(), None)])
    return is_aborted


def _give_up_claim(tx: Transaction, locked: Locked, reason: str, **changes: Any) -> None:
    instance, submission = locked
    attempts.end(tx, submission, reason)
    submissions.save(tx, submission, status="waiting", **claims.unclaimed(submission), **changes)
    if submission.kind == "message":
        instances.save(tx, instance)
    # Its slot is free now.
    tx.effects.append(DriveDue())


def _requests_for_calls(
    tx: Transaction, submission: SubmissionRow, parking: Parking, limits: Settings
) -> list[WaitRequest]:
    earlier = [wait for wait in waits.of_submission(tx, submission.id) if wait.step is None]
    delegated = sum(wait.child_id is not None for wait in earlier)
    sender = Message.from_stored(submissions.message(tx, submission.id))
    requests = []
    # Waits are listed by id, and a person should see them in the order in which the model asked.
    for wait_id, call in zip(sorted(new_id("wait") for _ in parking.calls), parking.calls, strict=True):
        if call.kind != "delegation":
            is_again = call.kind == "interrupted" and any(wait.call.id == call.id for wait in earlier)
            expires_after = call.expires_after or parking.expires_after
            requests.append(
                WaitRequest(wait_id, replace(call, is_asked_again=is_again, expires_after=expires_after))
            )
        elif (delegated := delegated + 1) > limits.max_delegations:
            refusal = refusals.too_many_delegations(limits.max_delegations)
            requests.append(WaitRequest(wait_id, call, answer={"error": refusal.message}))
        else:
            assert call.metadata is not None
            message = Message(call.metadata["task"], caller=sender.caller, context=sender.context)
            task = ChildTask(parking.delegates[call.metadata["agent"]], new_id("task"), message)
            requests.append(WaitRequest(wait_id, call, child=task))
    return requests
