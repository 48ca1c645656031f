"""Reading and changing submissions' rows. A caller that changes one holds its instance's lock."""

from dataclasses import fields
from typing import Any

from sqlalchemy import bindparam, select

from flue_workers.conversation.encoding import Json, loads
from flue_workers.ledger.db.transaction import Query, Row, Transaction, constant
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import submissions

_FIELDS = [field.name for field in fields(SubmissionRow)]
SUBMISSION = select(*(submissions.c[name] for name in _FIELDS))

IS_QUEUED = submissions.c.status == constant("queued")
IS_READY = submissions.c.status == constant("ready")
IS_RUNNING = submissions.c.status == constant("running")

_GET = Query(SUBMISSION.where(submissions.c.id == bindparam("id")))
_GET_MANY = Query(lambda flavour: SUBMISSION.where(flavour.among(submissions.c.id, "ids")))
_AFTER = Query(
    SUBMISSION.where(
        submissions.c.instance_uid == bindparam("uid"), submissions.c.seq > bindparam("seq")
    ).order_by(submissions.c.seq)
)
_AT = Query(
    SUBMISSION.where(submissions.c.instance_uid == bindparam("uid"), submissions.c.seq == bindparam("seq"))
)
_MESSAGE = Query(select(submissions.c.message).where(submissions.c.id == bindparam("id")))


def submission_row(row: Row) -> SubmissionRow:
    return SubmissionRow(**{name: row[name] for name in _FIELDS})


def get(tx: Transaction, submission_id: str) -> SubmissionRow | None:
    row = tx.row(_GET, id=submission_id)
    return None if row is None else submission_row(row)


def get_many(tx: Transaction, ids: list[str]) -> dict[str, SubmissionRow]:
    return {row["id"]: submission_row(row) for row in tx.rows(_GET_MANY, ids=ids)}


def head(tx: Transaction, instance: InstanceRow) -> SubmissionRow | None:
    """The oldest unsettled submission: the only one that can be ready, running or waiting."""
    row = tx.row(_AT, uid=instance.uid, seq=instance.settled_seq + 1) if instance.unsettled else None
    return None if row is None else submission_row(row)


def unsettled(tx: Transaction, instance: InstanceRow) -> list[SubmissionRow]:
    """The head, then those that joined it, then those queued behind."""
    if not instance.unsettled:
        return []
    return [submission_row(row) for row in tx.rows(_AFTER, uid=instance.uid, seq=instance.settled_seq)]


def message(tx: Transaction, submission_id: str) -> Json:
    stored: Json = loads(tx.rows(_MESSAGE, id=submission_id)[0]["message"])
    return stored


def save(tx: Transaction, submission: SubmissionRow, **changes: Any) -> None:
    vars(submission).update(changes)
    tx.update(submissions, submission.id, **changes)
