"""Taking claims back from attempts that were lost, cut off or overdue."""

from typing import Literal

from sqlalchemy import bindparam, select

from flue_workers.conversation import closing, settlements
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.transaction import NOW, Query, Transaction
from flue_workers.ledger.effects import DriveDue, Interrupted, StopDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow, WorkerRow
from flue_workers.ledger.submissions import attempts, claims, settling, submissions
from flue_workers.ledger.submissions.submissions import IS_RUNNING

Cause = Literal["crashed", "crashed_among_others", "bystander", "timed_out", "worker_lost", "handed_over"]

#: After this many deaths in shared processes, even an attempt that was in no tool becomes a suspect.
_UNSUSPECTED_CRASHES = 2
#: Past this wait for a worker to take up a claim, its message is sent less often.
_SLOW_RESEND = 10.0

_of = schema.submissions.c
IS_OVERDUE = _of.deadline <= NOW
IS_UNDELIVERED = _of.resend_at <= NOW

_OVERDUE = Query(select(_of.instance_uid).where(IS_OVERDUE).order_by(_of.deadline).limit(bindparam("most")))
_UNDELIVERED = Query(
    select(_of.instance_uid).where(IS_UNDELIVERED).order_by(_of.resend_at).limit(bindparam("most"))
)
_HELD_BY = Query(
    select(_of.id, _of.instance_uid, schema.instances.c.fence)
    .join_from(schema.submissions, schema.instances)
    .where(_of.worker_id == bindparam("worker"), IS_RUNNING)
)


def overdue(tx: Transaction, most: int) -> list[str]:
    return [row["instance_uid"] for row in tx.rows(_OVERDUE, most=most)]


def undelivered(tx: Transaction, most: int) -> list[str]:
    return [row["instance_uid"] for row in tx.rows(_UNDELIVERED, most=most)]


def held_by(tx: Transaction, worker_id: str) -> list[Claim]:
    return [
        Claim(row["id"], row["instance_uid"], row["fence"]) for row in tx.rows(_HELD_BY, worker=worker_id)
    ]


def settle_overdue(tx: Transaction, uid: str, workers: list[WorkerRow]) -> None:
    """Settle over whatever the head is doing, and fence it."""
    if (instance := instances.lock(tx, uid)) is None or not (line := submissions.unsettled(tx, instance)):
        return
    head = line[0]
    if head.deadline is None or head.deadline > tx.now:
        return
    cause = ""
    if not head.has_attempt:
        served = any(worker.takes(head.agent) for worker in workers)
        cause = "It was waiting for a free slot." if served else f"No worker serves the agent {head.agent!r}."
    settlement = settlements.aborted() if head.abort_requested else settlements.timed_out(head.timeout, cause)
    settling.settle(tx, instance, line, settlement)


def resend(tx: Transaction, uid: str, workers: list[WorkerRow]) -> None:
    """Send a claim's message again, or take the claim back if its worker will not run it."""
    if (instance := instances.lock(tx, uid)) is None or (head := submissions.head(tx, instance)) is None:
        return
    if head.resend_at is None or head.resend_at > tx.now:
        return
    if not any(worker.id == head.worker_id and worker.takes(head.agent) for worker in workers):
        _make_ready(tx, instance, head, "handed_over")
        return
    waited = tx.now - (head.ready_at or tx.now)
    pause = claims.RESEND_AFTER * (1 if waited < _SLOW_RESEND else 3)
    submissions.save(tx, head, resend_at=tx.now + pause)
    claims.send(tx, instance, head)


def release(tx: Transaction, claim: Claim, cause: Cause) -> None:
    """End a claim whose attempt did not settle. The submission runs again unless it is out of attempts."""
    instance = instances.lock(tx, claim.instance)
    if instance is None or instance.fence != claim.fence:
        return
    line = submissions.unsettled(tx, instance)
    head = line[0]
    if head.has_attempt:
        _assign_blame(tx, head, cause)
        tx.effects.append(Interrupted(head, cause))
    if head.abort_requested:
        settling.settle(tx, instance, line, settlements.aborted())
    elif cause == "timed_out":
        settling.settle(tx, instance, line, settlements.timed_out(head.timeout))
    elif head.crashes >= head.max_attempts:
        applied = head.first_batch is not None and stream.head(tx, instance.uid) >= head.first_batch
        settlement = settlements.out_of_attempts(head.crashes, head.max_attempts, input_applied=applied)
        settling.settle(tx, instance, line, settlement)
    else:
        _make_ready(tx, instance, head, cause)


def _assign_blame(tx: Transaction, head: SubmissionRow, cause: Cause) -> None:
    """Spend an attempt only where the submission may be at fault, and set suspects apart."""
    if cause in ("crashed", "worker_lost"):
        submissions.save(tx, head, crashes=head.crashes + 1, isolate=bool(head.isolate) or cause == "crashed")
    elif cause == "crashed_among_others":
        notes = stream.read_since(tx, head.instance_uid, head.first_batch).notes
        suspect = head.shared_crashes >= _UNSUSPECTED_CRASHES or closing.has_running_tool(notes)
        submissions.save(
            tx,
            head,
            crashes=head.crashes + suspect,
            shared_crashes=head.shared_crashes + 1,
            isolate=bool(head.isolate) or suspect,
        )


def _make_ready(tx: Transaction, instance: InstanceRow, head: SubmissionRow, cause: Cause) -> None:
    if head.has_attempt:
        tx.effects.append(StopDue(instance.uid))
    instances.save(tx, instance, fence=attempts.end_claim(tx, instance, head, cause))
    submissions.save(tx, head, status="ready", **attempts.UNCLAIMED)
    tx.effects.append(DriveDue())
