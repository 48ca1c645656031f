"""The start of an attempt, the input that joins it, and the end of its claim."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from flue_workers.conversation.encoding import Json, loads
from flue_workers.errors import Superseded
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.transaction import Query, Row, Transaction, bound
from flue_workers.ledger.effects import ClaimEnded
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.schema import attempts, workers
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.submissions.submissions import SUBMISSION, submission_row

#: What a submission's row holds when no worker has it.
UNCLAIMED: dict[str, Any] = {"worker_id": None, "resend_at": None, "attempt_id": None}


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
    head: int
    #: Batches of notes after the given number, as JSON.
    notes: list[str]
    #: What earlier attempts at this submission showed.
    chunks: list[Json]


_of = schema.submissions.c
_STARTING = Query(
    SUBMISSION.add_columns(_of.message, schema.instances.c.initial_data, schema.instances.c.state)
    .add_columns(stream.LAST_NUMBER, workers.c.name.label("worker_name"))
    .join_from(schema.submissions, schema.instances)
    .outerjoin(workers, workers.c.id == _of.worker_id)
    .where(_of.id == bindparam("id"))
)
_OF_SUBMISSION = Query(
    select(attempts).where(attempts.c.submission_id == bindparam("id")).order_by(attempts.c.number)
)
_END = Query(
    attempts.update()
    .where(attempts.c.submission_id == bindparam("id"), attempts.c.number == bindparam("attempt"))
    .values(bound("ended_at", "reason"))
)
_STILL_HELD = Query(
    lambda flavour: (
        select(_of.id, _of.abort_requested, schema.instances.c.fence)
        .join_from(schema.submissions, schema.instances)
        .where(flavour.among(_of.id, "ids"))
    )
)


def start(tx: Transaction, claim: Claim, attempt_id: str, notes_after: int) -> Started:
    """Take up a claim. Of all the deliveries of its message, only the first to get here may."""
    instance = instances.hold(tx, claim)
    row = tx.rows(_STARTING, id=claim.submission)[0]
    submission, head = submission_row(row), row["head"]
    assert submission.deadline is not None
    if submission.attempt_id is None:
        number = submission.attempts + 1
        first_batch = submission.first_batch or head + 1
        submissions.save(
            tx, submission, attempt_id=attempt_id, attempts=number, resend_at=None, first_batch=first_batch
        )
        worker = row["worker_name"] or submission.worker_id
        tx.insert(
            attempts,
            submission_id=submission.id,
            number=number,
            worker=worker,
            task_id=claim.task_id,
            first_batch=head + 1,
            started_at=tx.now,
        )
    elif submission.attempt_id != attempt_id:
        raise Superseded(f"The claim on {claim.submission} is already taken up.")
    is_retry = submission.attempts > 1
    own = Input(submission.id, submission.seq, loads(row["message"]))
    return Started(
        instance=instance,
        submission=submission,
        time_left=submission.deadline - tx.now,
        initial_data=loads(row["initial_data"]),
        state=row["state"],
        inputs=[own, *(_joined(tx, submissions.unsettled(tx, instance)) if is_retry else ())],
        head=head,
        notes=stream.read_notes(tx, instance.uid, notes_after) if head > notes_after else [],
        chunks=stream.read_since(tx, instance.uid, submission.first_batch).chunks if is_retry else [],
    )


def joinable(line: list[SubmissionRow]) -> list[SubmissionRow]:
    """Those that may join the head now. None may pass one that has to wait."""
    found = []
    for submission in line[1:]:
        if submission.status == "queued":
            if submission.abort_requested or not submission.may_join:
                break
            found.append(submission)
    return found


def join(tx: Transaction, claim: Claim, after_seq: int) -> list[Input]:
    """Join what can be joined. Returns all joined input after `after_seq`, so it is safe to repeat."""
    line = submissions.unsettled(tx, instances.hold(tx, claim))
    for submission in [] if line[0].abort_requested else joinable(line):
        submissions.save(tx, submission, status="joined")
    return _joined(tx, [submission for submission in line if submission.seq > after_seq])


def _joined(tx: Transaction, line: list[SubmissionRow]) -> list[Input]:
    return [
        Input(each.id, each.seq, submissions.message(tx, each.id)) for each in line if each.status == "joined"
    ]


def end_claim(tx: Transaction, instance: InstanceRow, head: SubmissionRow, reason: str) -> int:
    """Close the head's attempt, if it has one. Returns the next fence, which the caller must save."""
    if head.has_attempt:
        tx.change(attempts, _END, id=head.id, attempt=head.attempts, ended_at=tx.now, reason=reason)
        tx.effects.append(ClaimEnded(Claim(head.id, instance.uid, instance.fence)))
    return instance.fence + 1


def of_submission(tx: Transaction, submission_id: str) -> Sequence[Row]:
    return tx.rows(_OF_SUBMISSION, id=submission_id)


def still_held(tx: Transaction, claims: list[Claim]) -> dict[Claim, bool]:
    """For each claim that still stands, whether its submission was asked to abort."""
    rows = tx.rows(_STILL_HELD, ids=[claim.submission for claim in claims])
    current = {(row["id"], row["fence"]): bool(row["abort_requested"]) for row in rows}
    return {claim: current[key] for claim in claims if (key := (claim.submission, claim.fence)) in current}
