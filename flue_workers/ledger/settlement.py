"""Settlement and abort. Only an instance's oldest unsettled submission can settle, which keeps the order."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import select

from flue_workers.address import Address
from flue_workers.conversation import closing, endings
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import dumps
from flue_workers.conversation.endings import Ending
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import attempts, instances, stream, submissions, usage, waits
from flue_workers.ledger.claims import ANY_READY
from flue_workers.ledger.effects import DriveDue, Settled, StopDue
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.transaction import Query, Transaction

_ANY_READY = Query(select(ANY_READY.label("found")))


@dataclass(frozen=True)
class Tail:
    """An attempt's last batch, which leaves nothing open and commits with its settlement."""

    number: int
    batch: Batch
    spent: Usage
    has_response: bool


def first_in_line(tx: Transaction, submission: SubmissionRow) -> dict[str, Any]:
    """A submission's clock starts when its turn comes, so a long queue cannot use up its time."""
    return {"status": "ready", "ready_at": tx.now, "deadline": tx.now + submission.timeout}


def finish(tx: Transaction, claim: Claim, ending: Ending, tail: Tail) -> Ending | Literal["more input"]:
    """An attempt settles its own submission, unless input that may still join it has arrived."""
    instance = instances.hold(tx, claim)
    line = submissions.unsettled(tx, instance)
    if line[0].abort_requested:
        ending = endings.aborted()
    elif ending.outcome == "completed" and attempts.joinable(line):
        return "more input"
    settle(tx, instance, line, ending, tail)
    if tx.rows(_ANY_READY)[0]["found"]:
        tx.effects.append(DriveDue())
    return ending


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
            settle(tx, instance, line, endings.aborted())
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
    ending: Ending,
    tail: Tail | None = None,
) -> None:
    """Settle the head with those that joined it and any aborted ones behind, then promote the next."""
    head = line[0]
    batch, spent, answered_by = _close_response(tx, head, ending, tail)
    if head.status == "waiting" or head.attempts > 1:
        for uid, child_id in waits.open_delegations(tx, head.id):
            abort_submission(tx, uid, child_id)
        waits.withdraw(tx, head.id)
    if head.has_attempt and tail is None:
        tx.effects.append(StopDue(instance.uid))
    fence = attempts.end_claim(tx, instance, head, ending.error["type"] if ending.error else ending.outcome)
    if head.parent_id is not None:
        waits.answer_delegation(tx, head, ending)
    usage.add_to_totals(tx, head, spent)

    last = head
    for submission in line:
        if submission is head:
            _mark_settled(tx, instance, submission, ending, answered_by, batch, **vars(spent))
        elif submission.status == "joined":
            _mark_settled(tx, instance, submission, ending, answered_by, batch)
        elif submission.abort_requested:
            _mark_settled(tx, instance, submission, endings.aborted(), None, batch)
        else:
            submissions.save(tx, submission, **first_in_line(tx, submission))
            tx.effects.append(DriveDue())
            break
        last = submission
    stream.append_locked(tx, instance.uid, batch, tail.number if tail else None)
    instances.save(tx, instance, settled_seq=last.seq, fence=fence)


def _close_response(
    tx: Transaction, head: SubmissionRow, ending: Ending, tail: Tail | None
) -> tuple[Batch, Usage, str | None]:
    """The batch that closes the response, what it all cost, and the submission that owns it."""
    if tail is not None:
        batch, spent, has_response = tail.batch, tail.spent, tail.has_response
    else:
        written = stream.read_since(tx, head.instance_uid, head.first_batch)
        transcript = Transcript(written.chunks)
        batch = closing.close_response(transcript, closing.started_calls(written.notes))
        spent, has_response = Usage.of_notes(written.notes), transcript.response is not None
    return batch + Batch(notes=[closing.closed_note(ending)]), spent, head.id if has_response else None


def _mark_settled(
    tx: Transaction,
    instance: InstanceRow,
    submission: SubmissionRow,
    ending: Ending,
    answered_by: str | None,
    batch: Batch,
    **spent: float,
) -> None:
    submissions.save(
        tx,
        submission,
        status="settled",
        outcome=ending.outcome,
        error=dumps(ending.error) if ending.error else None,
        answered_by=answered_by,
        settled_at=tx.now,
        deadline=None,
        **attempts.UNCLAIMED,
        **spent,
    )
    batch.chunks += closing.settlement(submission.id, ending, answered_by)
    tx.effects.append(Settled(instance, submission, ending))
