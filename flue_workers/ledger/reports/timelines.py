"""A submission's attempts, with what each one did."""

from collections.abc import Iterator
from dataclasses import fields

from sqlalchemy import bindparam, select

from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import loads
from flue_workers.conversation.timeline import Attempt, add_spans
from flue_workers.ledger import schema
from flue_workers.ledger.db.transaction import Query, Transaction
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.schema import batches
from flue_workers.ledger.submissions import attempts

_BATCHES_AT_ONCE = 200

_BATCHES = Query(
    select(batches)
    .where(batches.c.instance_uid == bindparam("uid"), batches.c.number >= bindparam("first"))
    .order_by(batches.c.number)
    .limit(_BATCHES_AT_ONCE)
)
_STORED = [field.name for field in fields(Attempt) if field.name in schema.attempts.c]


def of_submission(tx: Transaction, submission: SubmissionRow) -> list[Attempt]:
    if submission.first_batch is None:
        return []
    found = [
        Attempt(**{name: row[name] for name in _STORED}) for row in attempts.of_submission(tx, submission.id)
    ]
    add_spans(found, _until_settled(tx, submission.instance_uid, submission.first_batch))
    return found


def _until_settled(tx: Transaction, uid: str, first: int) -> Iterator[tuple[int, Batch]]:
    while rows := tx.rows(_BATCHES, uid=uid, first=first):
        for row in rows:
            batch = Batch(loads(row["chunks"] or "[]"), loads(row["notes"] or "[]"))
            yield row["number"], batch
            if any(note["type"] == "closed" for note in batch.notes):
                return
        first = rows[-1]["number"] + 1
