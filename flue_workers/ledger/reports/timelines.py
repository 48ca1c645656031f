"""A submission's attempts, with what each one did, and the records behind them."""

from collections.abc import Iterable, Iterator

from sqlalchemy import bindparam, select

from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, loads
from flue_workers.conversation.timeline import Attempt, Child, Span, SpanStatus, add_spans
from flue_workers.conversation.waits import Wait
from flue_workers.ledger import stream
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.reports.summaries import SubmissionSummary
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.schema import submissions
from flue_workers.ledger.submissions import attempts, steps
from flue_workers.ledger.submissions.steps import Step
from flue_workers.ledger.waits import waits

_BATCHES_AT_ONCE = 200

_MESSAGES = Query(
    select(submissions.c.id, submissions.c.message)
    .where(submissions.c.instance_uid == bindparam("uid"), submissions.c.seq.is_not(None))
    .order_by(submissions.c.seq)
)


def of_submission(tx: Transaction, submission: SubmissionRow) -> list[Attempt]:
    """With the model requests and tool calls that its stream records."""
    found = attempts.of_submissions(tx, [submission.id])
    if submission.first_batch is not None:
        add_spans(found, _until_settled(tx, submission.instance_uid, submission.first_batch))
    return found


def page(
    tx: Transaction, submission: SubmissionRow, status: SpanStatus | None, offset: int, limit: int
) -> tuple[list[Attempt], int]:
    """Every attempt, with steps and waits too, but only one page of spans. Also how many there are in all."""
    if not (found := of_submission(tx, submission)):
        return [], 0
    for step in steps.of_submission(tx, submission.id):
        if step.outcome != "effect":
            _attempt_at(found, step.ended_at).spans.append(_step_span(step))
    _add_waits(found, waits.of_submission(tx, submission.id))
    count = 0
    for attempt in found:
        spans = sorted(
            (each for each in attempt.spans if status in (None, each.status)),
            key=lambda each: each.started_at,
        )
        attempt.spans = spans[max(0, offset - count) : max(0, offset + limit - count)]
        count += len(spans)
    return found, count


def add_children(delegating: dict[str, Span], children: Iterable[SubmissionSummary]) -> None:
    """Say on each span what became of its child. `delegating` has the spans by their `child_id`."""
    for summary in children:
        work, span = summary.submission, delegating[summary.submission.id]
        span.child = Child(work.id, work.instance_uid, work.agent, work.status, work.outcome)
        span.cause = summary.cause
        if work.settled_at is not None:
            span.ended_at = max(work.settled_at, span.started_at)


def notes(tx: Transaction, uid: str) -> list[Json]:
    """All of an instance's. They hold causes and instructions, so they are for an operator's eyes."""
    return stream.read_every_note(tx, uid)


def sent_messages(tx: Transaction, uid: str) -> dict[str, Json]:
    """Each of an instance's messages as it is stored, by its submission's id, the oldest first."""
    return {row["id"]: loads(row["message"]) for row in tx.rows(_MESSAGES, uid=uid)}


def _attempt_at(found: list[Attempt], moment: float) -> Attempt:
    return next((each for each in reversed(found) if each.started_at < moment), found[0])


def _step_span(step: Step) -> Span:
    span = Span("step", step.name, step.started_at, "completed", step.ended_at)
    if step.outcome == "failed":
        error = step.value
        span.status, span.cause = (
            "failed",
            {"type": error["types"][0].rpartition(":")[2], "message": error["message"]},
        )
    else:
        span.result = step.value
    return span


def _add_waits(found: list[Attempt], asked: list[Wait]) -> None:
    """A call that had started gets its wait's result. Any other wait, such as an approval, gets a span."""
    calls = {
        (each.number, span.call_id): span for each in found for span in each.spans if span.status == "waiting"
    }
    # Spans have the worker's time and waits the database's, which must not put a request before its call.
    latest = {
        each.number: max((span.started_at for span in each.spans if span.kind != "step"), default=0)
        for each in found
    }
    for wait in asked:
        attempt = _attempt_at(found, wait.asked_at)
        if (span := calls.get((attempt.number, wait.call.id))) is None:
            span = Span("wait", wait.call.tool_name, max(wait.asked_at, latest[attempt.number]))
            span.call_id = None if wait.step else wait.call.id
            attempt.spans.append(span)
        span.status, span.child_id, span.result = (
            _status_of(wait),
            wait.child_id,
            (wait.answer or {}).get("result"),
        )
        ended_at = wait.answered_at or (wait.expires_at if "expired" in (wait.answer or {}) else None)
        span.ended_at = None if span.status == "waiting" else max(ended_at or 0, span.started_at)


def _status_of(wait: Wait) -> SpanStatus:
    match wait.answer:
        case None:
            return "waiting"
        case {"withdrawn": True} | {"type": "submission_aborted"}:
            return "aborted"
        case {"expired": True}:
            return "completed" if wait.call.kind == "sleep" else "expired"
        case {"error": _}:
            return "failed"
        case {"approved": approved} if "result" not in wait.answer:
            return "approved" if approved else "denied"
    return "completed"


def _until_settled(tx: Transaction, uid: str, first: int) -> Iterator[tuple[int, Batch]]:
    while batches := stream.read_batches(tx, uid, first - 1, first - 1 + _BATCHES_AT_ONCE):
        for number, batch in enumerate(batches, first):
            yield number, batch
            if any(note["type"] == "closed" for note in batch.notes):
                return
        first += len(batches)
