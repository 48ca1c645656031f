"""A submission's attempts, with what each one did."""

from collections.abc import Iterator

from sqlalchemy import bindparam, select

from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import loads
from flue_workers.conversation.timeline import Attempt, add_spans
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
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


def of_submission(tx: Transaction, submission: SubmissionRow) -> list[Attempt]:
    found = attempts.of_submission(tx, submission.id)
    if submission.first_batch is not None:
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
