"""Settlement and abort. Only an instance's oldest unsettled submission can settle, which keeps the order."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import select

from flue_workers.address import Address
from flue_workers.conversation import closing, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import dumps
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Query, Transaction
from flue_workers.ledger.effects import DriveDue, Settled, StopDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import attempts, submissions, usage
from flue_workers.ledger.submissions.claims import ANY_READY
from flue_workers.ledger.waits import waits

_ANY_READY = Query(select(ANY_READY.label("found")))


@dataclass(frozen=True)
class Tail:
    """An attempt's last batch, which leaves nothing open and commits with its settlement."""

    number: int
    batch: Batch
    spent: Usage
    has_reply: bool


def first_in_line(tx: Transaction, submission: SubmissionRow) -> dict[str, Any]:
    """A submission's clock starts when its turn comes, so a long queue cannot use up its time."""
    return {"status": "ready", "ready_at": tx.now, "deadline": tx.now + submission.timeout}


def finish(
    tx: Transaction, claim: Claim, settlement: Settlement, tail: Tail
) -> Settlement | Literal["more input"]:
    """An attempt settles its own submission, unless input that may still join it has arrived."""
    instance = instances.hold(tx, claim)
    line = submissions.unsettled(tx, instance)
    if line[0].abort_requested:
        settlement = settlements.aborted()
    elif settlement.outcome == "completed" and attempts.joinable(line):
        return "more input"
    settle(tx, instance, line, settlement, tail)
    if tx.rows(_ANY_READY)[0]["found"]:
        tx.effects.append(DriveDue())
    return settlement


def abort(tx: Transaction, instance: InstanceRow, only: str | None = None) -> bool:
    """Abort the held instance's unsettled submissions, or `only` one. Returns whether there was any."""
    line = submissions.unsettled(tx, instance)
    targets = [each for each in line if only in (None, each.id)]
    if only and targets and targets[0].status == "joined":
        # Its input is part of the running response, which is all there is to stop.
        targets.append(line[0])
    for submission in targets:
        submissions.save(tx, submission, abort_requested=True)
    if targets and (head := line[0]).abort_requested:
        if not head.has_attempt:
            settle(tx, instance, line, settlements.aborted())
        else:
            if head.abort_grace is not None and head.deadline is not None:
                submissions.save(tx, head, deadline=min(head.deadline, tx.now + head.abort_grace))
            tx.effects.append(StopDue(instance.uid))
    return bool(targets)


def abort_submission(tx: Transaction, uid: str, submission_id: str | None) -> bool:
    instance = instances.lock(tx, uid)
    return instance is not None and abort(tx, instance, submission_id)


def abort_at(tx: Transaction, address: Address, submission_id: str | None = None) -> bool:
    instance = instances.lock_at(tx, address)
    return instance is not None and abort(tx, instance, submission_id)


def settle(
    tx: Transaction,
    instance: InstanceRow,
    line: list[SubmissionRow],
    settlement: Settlement,
    tail: Tail | None = None,
) -> None:
    """Settle the head with those that joined it and any aborted ones behind, then promote the next."""
    head = line[0]
    batch, spent, answered_by = _close_reply(tx, head, settlement, tail)
    if head.status == "waiting" or head.attempts > 1:
        for uid, child_id in waits.open_delegations(tx, head.id):
            abort_submission(tx, uid, child_id)
        waits.withdraw(tx, head.id)
    if head.has_attempt and tail is None:
        tx.effects.append(StopDue(instance.uid))
    fence = attempts.end_claim(
        tx, instance, head, settlement.error["type"] if settlement.error else settlement.outcome
    )
    if head.parent_id is not None:
        waits.answer_delegation(tx, head, settlement)
    usage.add_to_totals(tx, head, spent)

    last = head
    for submission in line:
        if submission is head:
            _mark_settled(tx, instance, submission, settlement, answered_by, batch, **vars(spent))
        elif submission.status == "joined":
            _mark_settled(tx, instance, submission, settlement, answered_by, batch)
        elif submission.abort_requested:
            _mark_settled(tx, instance, submission, settlements.aborted(), None, batch)
        else:
            submissions.save(tx, submission, **first_in_line(tx, submission))
            tx.effects.append(DriveDue())
            break
        last = submission
    stream.append_locked(tx, instance.uid, batch, tail.number if tail else None)
    instances.save(tx, instance, settled_seq=last.seq, fence=fence)


def _close_reply(
    tx: Transaction, head: SubmissionRow, settlement: Settlement, tail: Tail | None
) -> tuple[Batch, Usage, str | None]:
    """The batch that closes the response, what it all cost, and the submission that owns it."""
    if tail is not None:
        batch, spent, has_reply = tail.batch, tail.spent, tail.has_reply
    else:
        written = stream.read_since(tx, head.instance_uid, head.first_batch)
        transcript = Transcript(written.chunks)
        batch = closing.close_reply(transcript, closing.started_calls(written.notes))
        spent, has_reply = Usage.of_notes(written.notes), transcript.reply is not None
    return batch + Batch(notes=[closing.closed_note(settlement)]), spent, head.id if has_reply else None


def _mark_settled(
    tx: Transaction,
    instance: InstanceRow,
    submission: SubmissionRow,
    settlement: Settlement,
    answered_by: str | None,
    batch: Batch,
    **spent: float,
) -> None:
    submissions.save(
        tx,
        submission,
        status="settled",
        outcome=settlement.outcome,
        error=dumps(settlement.error) if settlement.error else None,
        answered_by=answered_by,
        settled_at=tx.now,
        deadline=None,
        **attempts.UNCLAIMED,
        **spent,
    )
    batch.chunks += closing.settlement_chunks(submission.id, settlement, answered_by)
    tx.effects.append(Settled(instance, submission, settlement))
