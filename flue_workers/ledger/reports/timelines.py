"""A submission's attempts, with what each one did, and the records behind them."""

from collections.abc import Iterator
from typing import cast

from sqlalchemy import bindparam, select

from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, loads
from flue_workers.conversation.timeline import Attempt, Child, Span, SpanStatus, add_spans
from flue_workers.conversation.waits import Wait
from flue_workers.ledger import stream
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.reports import summaries
from flue_workers.ledger.reports.summaries import SubmissionSummary
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.schema import batches, submissions
from flue_workers.ledger.submissions import attempts, steps
from flue_workers.ledger.waits import waits

_BATCHES_AT_ONCE = 200

_BATCHES = Query(
    select(batches)
    .where(batches.c.instance_uid == bindparam("uid"), batches.c.number >= bindparam("first"))
    .order_by(batches.c.number)
    .limit(_BATCHES_AT_ONCE)
)
_MESSAGES = Query(
    select(submissions.c.id, submissions.c.message)
    .where(submissions.c.instance_uid == bindparam("uid"), submissions.c.seq.is_not(None))
    .order_by(submissions.c.seq)
)


def of_submission(tx: Transaction, submission: SubmissionRow) -> list[Attempt]:
    if not (found := attempts.of_submission(tx, submission.id)):
        return []
    if submission.first_batch is not None:
        add_spans(found, _until_settled(tx, submission.instance_uid, submission.first_batch))
    for step in steps.of_submission(tx, submission.id):
        span = Span("step", step.name, step.started_at, "completed", step.ended_at, result=step.value)
        _attempt_at(found, step.ended_at).spans.append(span)
    asked = waits.of_submission(tx, submission.id)
    child_ids = [wait.child_id for wait in asked if wait.child_id]
    children = {each.submission.id: each for each in summaries.of_submissions(tx, child_ids)}
    for wait in asked:
        _add_wait(_attempt_at(found, wait.asked_at), wait, children.get(wait.child_id or ""))
    for attempt in found:
        attempt.spans.sort(key=lambda span: span.started_at)
    return found


def notes(tx: Transaction, uid: str) -> list[Json]:
    """All of an instance's. They hold causes and instructions, so they are for an operator's eyes."""
    return [note for each in stream.read_notes(tx, {uid: 0}).get(uid, []) for note in loads(each)]


def sent_messages(tx: Transaction, uid: str) -> dict[str, Json]:
    """Each of an instance's messages as it is stored, by its submission's id, the oldest first."""
    return {row["id"]: loads(row["message"]) for row in tx.rows(_MESSAGES, uid=uid)}


def _attempt_at(found: list[Attempt], moment: float) -> Attempt:
    return next((each for each in reversed(found) if each.started_at < moment), found[0])


def _add_wait(attempt: Attempt, wait: Wait, child: SubmissionSummary | None) -> None:
    """A call that had started gets the wait's result. One that had not, as for an approval, gets a span."""
    span = next(
        (each for each in attempt.spans if (each.call_id, each.status) == (wait.call.id, "waiting")), None
    )
    if span is None:
        started_at = max([wait.asked_at, *(each.started_at for each in attempt.spans)])
        span = Span("wait", wait.call.tool_name, started_at, call_id=wait.call.id)
        attempt.spans.append(span)
    span.status, ended_at = _status_of(wait), wait.answered_at
    if child is not None:
        work = child.submission
        span.child = Child(work.id, work.instance_uid, work.agent, work.status, work.outcome)
        span.status, span.cause = cast(SpanStatus, work.outcome or "waiting"), child.cause
        ended_at = work.settled_at
    elif span.status == "expired":
        ended_at = wait.expires_at
    span.ended_at = None if span.status == "waiting" else max(ended_at or wait.asked_at, span.started_at)


def _status_of(wait: Wait) -> SpanStatus:
    match wait.answer:
        case None:
            return "waiting"
        case {"withdrawn": True}:
            return "aborted"
        case {"expired": True}:
            return "expired"
        case {"error": _}:
            return "failed"
        case {"approved": approved} if "result" not in wait.answer:
            return "approved" if approved else "denied"
    return "completed"


def _until_settled(tx: Transaction, uid: str, first: int) -> Iterator[tuple[int, Batch]]:
    while rows := tx.rows(_BATCHES, uid=uid, first=first):
        for row in rows:
            batch = Batch(loads(row["chunks"] or "[]"), loads(row["notes"] or "[]"))
            yield row["number"], batch
            if any(note["type"] == "closed" for note in batch.notes):
                return
        first = rows[-1]["number"] + 1
