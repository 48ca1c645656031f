"""The start and end of an attempt, and the input that joins it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, literal_column, select

from flue_workers.conversation.encoding import Json, loads
from flue_workers.conversation.timeline import Attempt
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.query import Query, bound
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.effects import ClaimEnded, DriveDue
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.schema import attempts, schedules, workers
from flue_workers.ledger.submissions import fence, submissions
from flue_workers.ledger.submissions.capacity import ANY_READY
from flue_workers.ledger.submissions.submissions import WITH_INSTANCE


class StartRequest(NamedTuple):
    claim: Claim
    #: Tells a repeat of this request from another delivery of the claim's task.
    attempt_id: str
    #: The caller has the conversation's notes up to this batch.
    notes_after: int


class Input(NamedTuple):
    submission_id: str
    seq: int
    message: Json


@dataclass
class Started:
    """Everything that an attempt needs to begin."""

    instance: InstanceRow
    submission: SubmissionRow
    time_left: float
    initial_data: Any
    state: str | None
    #: The submission's own message, and those that joined it under earlier attempts.
    inputs: list[Input]
    #: The number of the stream's last batch.
    head: int
    #: The batches of notes that the caller lacks, as JSON.
    notes: list[str] = field(default_factory=list)
    #: What earlier attempts at this submission showed.
    chunks: list[Json] = field(default_factory=list)


_STORED = [each.name for each in fields(Attempt) if each.name in attempts.c]
_of = schema.submissions.c
# A callback that has begun goes on, since it may itself have replaced or cancelled its schedule.
_IS_CANCELLED = (
    _of.schedule_id.is_not(None)
    & (_of.attempts == literal_column("0"))
    & ~exists().where(schedules.c.id == _of.schedule_id)
)
_LOCK_FOR_START = fence.locking(
    WITH_INSTANCE.add_columns(
        _of.message,
        schema.instances.c.initial_data,
        schema.instances.c.state,
        stream.LAST_NUMBER,
        select(workers.c.name).where(workers.c.id == _of.worker_id).scalar_subquery().label("worker_name"),
        _IS_CANCELLED.label("is_cancelled"),
        ANY_READY.label("any_ready"),
    )
)
_JOINED = Query(
    select(_of.id, _of.seq, _of.message)
    .where(_of.instance_uid == bindparam("uid"), _of.seq > bindparam("seq"), _of.status == "joined")
    .order_by(_of.seq)
)
_OF_SUBMISSIONS = Query(
    lambda flavour: (
        select(attempts).where(flavour.among(attempts.c.submission_id, "ids")).order_by(attempts.c.number)
    )
)
_END = Query(
    attempts.update()
    .where(attempts.c.submission_id == bindparam("id"), attempts.c.number == bindparam("attempt"))
    .values(bound("ended_at", "reason"))
)


def start_many(tx: Transaction, requests: Sequence[StartRequest]) -> list[Started | None]:
    """Take up claims. Of all the deliveries of a claim's task, only the first to get here may."""
    found = tx.rows(_LOCK_FOR_START, **fence.parameters([each.claim for each in requests]))
    if found and found[0]["any_ready"]:
        tx.effects.append(DriveDue())  # The worker can now be given more to start.
    rows = {(row["id"], row["fence"]): row for row in found}
    results = [
        _start(tx, row, each) if (row := rows.pop((each.claim.submission, each.claim.fence), None)) else None
        for each in requests
    ]
    messages = [
        (started, request.notes_after)
        for started, request in zip(results, requests, strict=True)
        if started and started.submission.kind == "message"
    ]
    notes = stream.read_notes(tx, {each.instance.uid: after for each, after in messages if each.head > after})
    for started, _ in messages:
        started.notes = notes.get(started.instance.uid, [])
    _add_earlier_attempts(tx, [each for each, _ in messages if each.submission.attempts > 1])
    return results


def _add_earlier_attempts(tx: Transaction, resumed: list[Started]) -> None:
    """What they showed and what joined them. A dead worker's replies all resume together."""
    shown = stream.read_chunks_from(tx, {each.instance.uid: each.submission.first_batch for each in resumed})
    for started in resumed:
        started.chunks = shown[started.instance.uid]
        if started.instance.unsettled > 1:
            started.inputs += _joined(tx, started.instance.uid, started.inputs[0].seq)


def _start(tx: Transaction, row: Row, request: StartRequest) -> Started | None:
    instance, submission = submissions.locked_row(tx, row)
    assert submission.deadline is not None
    if submission.attempt_id is None:
        # A callback writes nothing to the stream.
        next_batch = row["head"] + 1 if submission.kind == "message" else None
        submissions.save(
            tx,
            submission,
            attempt_id=request.attempt_id,
            attempts=submission.attempts + 1,
            resend_at=None,
            first_batch=submission.first_batch or next_batch,
            abort_requested=bool(submission.abort_requested or row["is_cancelled"]),
        )
        tx.insert(
            attempts,
            submission_id=submission.id,
            number=submission.attempts,
            worker=row["worker_name"] or submission.worker_id,
            task_id=request.claim.task_id,
            first_batch=next_batch,
            started_at=tx.now,
        )
    elif submission.attempt_id != request.attempt_id:
        return None
    return Started(
        instance=instance,
        submission=submission,
        time_left=submission.deadline - tx.now,
        initial_data=loads(row["initial_data"]),
        state=row["state"],
        inputs=[Input(submission.id, submission.seq or 0, loads(row["message"]))],
        head=row["head"],
    )


def joinable(queue: list[SubmissionRow]) -> list[SubmissionRow]:
    """The messages that may join the oldest now. None may pass one that has to wait."""
    found = []
    for submission in queue[1:]:
        if submission.status == "queued":
            if submission.abort_requested or not submission.may_join or submission.origin != queue[0].origin:
                break
            found.append(submission)
    return found


def join(tx: Transaction, claim: Claim, after_seq: int) -> list[Input]:
    """Join what can be joined. Returns all joined input after `after_seq`, so it is safe to repeat."""
    instance = fence.hold(tx, claim)
    queue = submissions.lock_queue(tx, instance)
    for submission in [] if queue[0].abort_requested else joinable(queue):
        submissions.save(tx, submission, status="joined")
    return _joined(tx, instance.uid, max(after_seq, instance.settled_seq))


def _joined(tx: Transaction, uid: str, after_seq: int) -> list[Input]:
    return [
        Input(row["id"], row["seq"], loads(row["message"]))
        for row in tx.rows(_JOINED, uid=uid, seq=after_seq)
    ]


def end(tx: Transaction, submission: SubmissionRow, reason: str) -> None:
    """Record why the submission's attempt ended, if it has one. The caller then ends the claim."""
    if submission.has_attempt:
        tx.change(
            attempts, _END, id=submission.id, attempt=submission.attempts, ended_at=tx.now, reason=reason
        )
        tx.effects.append(ClaimEnded(submission.claim))


def of_submissions(tx: Transaction, ids: list[str]) -> list[Attempt]:
    """They come without their spans, which `timelines` adds."""
    rows = tx.rows(_OF_SUBMISSIONS, ids=ids)
    return [Attempt(**{name: row[name] for name in _STORED}) for row in rows]
