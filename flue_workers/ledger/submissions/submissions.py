"""Reading, locking and changing submissions' rows."""

from dataclasses import fields
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Select, bindparam, select

from flue_workers.conversation.encoding import Json, loads
from flue_workers.ledger.db.query import NOW, Query, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import instances, submissions

Statement = TypeVar("Statement", bound=Select[*tuple[Any, ...]])


class Locked(NamedTuple):
    """A locked submission. Its instance cannot be deleted meanwhile, but is not itself locked."""

    instance: InstanceRow
    submission: SubmissionRow


_FIELDS = [field.name for field in fields(SubmissionRow)]
_INSTANCE_LABELS = {field.name: f"instance__{field.name}" for field in fields(InstanceRow)}

SUBMISSION = select(*(submissions.c[name] for name in _FIELDS))
#: What `locked_row` reads.
WITH_INSTANCE = SUBMISSION.add_columns(
    *(instances.c[name].label(label) for name, label in _INSTANCE_LABELS.items()), NOW.label("now")
).join_from(submissions, instances)

OF_INSTANCE = instances.c.uid == submissions.c.instance_uid
IS_QUEUED = submissions.c.status == constant("queued")
IS_READY = submissions.c.status == constant("ready")
IS_RUNNING = submissions.c.status == constant("running")
IS_MESSAGE = submissions.c.kind == constant("message")


def skipping_locked(statement: Statement) -> Statement:
    """Lock the submissions that `statement` selects with their instances, and leave out those in use."""
    return statement.with_for_update(of=submissions, key_share=True, skip_locked=True).suffix_with(
        f"FOR KEY SHARE OF {instances.name} SKIP LOCKED", dialect="postgresql"
    )


_WITH_ID = SUBMISSION.where(submissions.c.id == bindparam("id"))
_OF_INSTANCE = SUBMISSION.where(submissions.c.instance_uid == bindparam("uid"))
_GET = Query(_WITH_ID)
_LOCK = Query(_WITH_ID.with_for_update(key_share=True))
_LOCK_MANY = Query(
    lambda flavour: SUBMISSION.where(flavour.among(submissions.c.id, "ids")).with_for_update(
        of=submissions, key_share=True
    )
)
_TRY_LOCK = Query(
    lambda flavour: skipping_locked(WITH_INSTANCE.where(flavour.among(submissions.c.id, "ids")))
)
_LOCK_AFTER = Query(
    _OF_INSTANCE.where(submissions.c.seq > bindparam("seq"))
    .order_by(submissions.c.seq)
    .with_for_update(key_share=True)
)
_AT = Query(_OF_INSTANCE.where(submissions.c.seq == bindparam("seq")))
_MESSAGE = Query(select(submissions.c.message).where(submissions.c.id == bindparam("id")))
_CAUSE = Query(select(submissions.c.cause).where(submissions.c.id == bindparam("id")))


def submission_row(row: Row) -> SubmissionRow:
    return SubmissionRow(**{name: row[name] for name in _FIELDS})


def locked_row(tx: Transaction, row: Row) -> Locked:
    tx.note_time(row)
    return Locked(InstanceRow(*[row[label] for label in _INSTANCE_LABELS.values()]), submission_row(row))


def get(tx: Transaction, submission_id: str) -> SubmissionRow | None:
    row = tx.row(_GET, id=submission_id)
    return None if row is None else submission_row(row)


def lock(tx: Transaction, submission_id: str) -> SubmissionRow | None:
    """Wait for a submission's lock. The caller holds its instance's."""
    row = tx.row(_LOCK, id=submission_id)
    return None if row is None else submission_row(row)


def lock_many(tx: Transaction, ids: list[str]) -> list[SubmissionRow]:
    return [submission_row(row) for row in tx.rows(_LOCK_MANY, ids=ids)]


def try_lock(tx: Transaction, ids: list[str]) -> list[Locked]:
    """Lock those that can be had without waiting."""
    return [locked_row(tx, row) for row in tx.rows(_TRY_LOCK, ids=ids)]


def oldest_unsettled(tx: Transaction, instance: InstanceRow) -> SubmissionRow | None:
    """The message whose turn it is: the only one that can be ready, running or waiting."""
    row = tx.row(_AT, uid=instance.uid, seq=instance.settled_seq + 1) if instance.unsettled else None
    return None if row is None else submission_row(row)


def lock_queue(tx: Transaction, instance: InstanceRow) -> list[SubmissionRow]:
    """A locked instance's unsettled messages: the oldest, those that joined it, then those behind."""
    if not instance.unsettled:
        return []
    return [submission_row(row) for row in tx.rows(_LOCK_AFTER, uid=instance.uid, seq=instance.settled_seq)]


def message(tx: Transaction, submission_id: str) -> Json:
    stored: Json = loads(tx.rows(_MESSAGE, id=submission_id)[0]["message"])
    return stored


def cause(tx: Transaction, submission_id: str) -> Json | None:
    """Why it failed, for an operator's eyes."""
    row = tx.row(_CAUSE, id=submission_id)
    return loads(row["cause"]) if row and row["cause"] else None


def save(tx: Transaction, submission: SubmissionRow, **changes: Any) -> None:
    vars(submission).update(changes)
    tx.update(submissions, submission.id, **changes)
