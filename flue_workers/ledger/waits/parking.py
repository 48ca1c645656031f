"""Parking a submission until its tool calls are answered, and waking it again.

A parked submission holds no claim and its clock is stopped. Delegated children run on a share of
that clock, and the parent is charged the longest one's time when it wakes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from flue_workers.conversation import chunks, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.usage import Usage
from flue_workers.definition import AgentDefinition
from flue_workers.errors import Refusal
from flue_workers.ids import new_id
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import Asked, DriveDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import admission, attempts, settling, submissions
from flue_workers.ledger.waits import waits
from flue_workers.ledger.waits.waits import Call, Wait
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
    instance = instances.hold(tx, claim)
    line = submissions.unsettled(tx, instance)
    head = line[0]
    if head.abort_requested:
        settling.settle(tx, instance, line, settlements.aborted())
        return
    assert head.deadline is not None
    instances.save(tx, instance, fence=attempts.end_claim(tx, instance, head, "waiting"))
    clock = {"time_left": head.deadline - tx.now, "deadline": None, "ready_at": tx.now}
    submissions.save(tx, head, status="waiting", **clock, **attempts.UNCLAIMED, **vars(parking.spent))

    earlier = waits.of_submission(tx, head.id)
    delegated = sum(wait.child_id is not None for wait in earlier)
    # Waits are listed by id, and a person should see them in the order in which the model asked.
    wait_ids = sorted(new_id("wait") for _ in parking.calls)
    for wait_id, call in zip(wait_ids, parking.calls, strict=True):
        if call.kind == "delegation":
            delegated += 1
            _delegate(tx, instance, head, call, parking, limits, delegated)
        else:
            if call.kind == "interrupted" and any(wait.call.id == call.id for wait in earlier):
                call = replace(call, is_asked_again=True)
            expires_at = parking.expires_after and tx.now + parking.expires_after
            wait = waits.get(tx, waits.add(tx, head, call, wait_id=wait_id, expires_at=expires_at))
            assert wait is not None
            tx.effects.append(Asked(instance, wait.request(seen_from=instance.uid)))
    review_held(tx, instance, head)


def _delegate(
    tx: Transaction,
    instance: InstanceRow,
    head: SubmissionRow,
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
            raise Refusal(
                409, "too_many_children", f"One reply may delegate {limits.max_delegations} tasks at most."
            )
        address.check_depth(limits.max_depth)
        child, _ = instances.lock_or_create(tx, address, instance, max_children=limits.max_children)
    except Refusal as refusal:
        waits.add(tx, head, call, answer={"error": refusal.message})
        return
    sending = admission.AdmitRequest(
        agent=agent, message=Message(call.metadata["task"]), traceparent=parking.traceparent
    )
    admission.enqueue(tx, child, sending, parent=head)
    waits.add(tx, head, call, child_id=sending.id)


def review(tx: Transaction, uid: str) -> None:
    """The drive's look at an instance whose waits have changed or expired."""
    if (instance := instances.lock(tx, uid)) is None:
        return
    waits.mark_seen(tx, uid)
    if (head := submissions.head(tx, instance)) and head.status == "waiting":
        review_held(tx, instance, head)


def review_held(tx: Transaction, instance: InstanceRow, head: SubmissionRow) -> None:
    asked = waits.of_submission(tx, head.id)
    for wait in asked:
        if has_expired(tx, wait):
            waits.record_answer(tx, wait, EXPIRED)
    _show_approvals(tx, instance, head, asked)
    if all(wait.answer is not None for wait in asked):
        latest = [wait for wait in asked if wait.asked_at >= (head.ready_at or 0)]
        used = max((wait.answer.get("timeUsed", 0) for wait in latest if wait.answer), default=0)
        deadline = tx.now + (head.time_left or 0) - used
        submissions.save(tx, head, status="ready", deadline=deadline, time_left=None)
        tx.effects.append(DriveDue())


def has_expired(tx: Transaction, wait: Wait) -> bool:
    return wait.answer is None and wait.expires_at is not None and wait.expires_at <= tx.now


def _show_approvals(tx: Transaction, instance: InstanceRow, head: SubmissionRow, asked: list[Wait]) -> None:
    """Keep the reply's `approvals` part current: a data part is something every Flue client can render."""
    requests = [wait.request(seen_from=instance.uid) for wait in _unanswered(tx, asked)]
    response = Transcript(stream.read_since(tx, instance.uid, head.first_batch).chunks).reply
    assert response is not None
    shown: list[Json] = next(
        (part["data"] for part in response["parts"] if part["type"] == f"data-{APPROVALS}"), []
    )
    if requests != shown:
        stream.append_locked(tx, instance.uid, Batch([chunks.data_part(response["id"], APPROVALS, requests)]))
        waits.nudge_parent(tx, head)


def _unanswered(tx: Transaction, asked: list[Wait]) -> list[Wait]:
    """Those that need an answer from outside, here or in any delegated descendant."""
    found: list[Wait] = []
    for wait in asked:
        if wait.answer is None:
            found += _unanswered(tx, waits.of_submission(tx, wait.child_id)) if wait.child_id else [wait]
    return found
