"""Replaces the many rows that a reply's text was streamed in with one."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, select

from flue_workers.conversation.encoding import loads
from flue_workers.conversation.merging import Merged, merged
from flue_workers.ledger import stream, turns
from flue_workers.ledger.db.query import Query, bound
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import batches

#: Bounds the work on one conversation, and the time for which it is locked. Any more stay as they are.
_MOST_ROWS = 20_000
_of = batches.c
_OF_INSTANCE = _of.instance_uid == bindparam("uid")
_UNMERGED = Query(
    select(_of.number, _of.chunks)
    .where(_OF_INSTANCE, _of.number > bindparam("after"), _of.notes.is_(None))
    .where(_of.chunks.like('[{"type":"message-delta",%'))
    .order_by(_of.number)
    .limit(_MOST_ROWS)
)
_REPLACE = Query(
    batches.update().where(_OF_INSTANCE, _of.number == bindparam("last")).values(bound("chunks"))
)
_DROP = Query(
    batches.delete().where(_OF_INSTANCE, _of.number >= bindparam("first"), _of.number < bindparam("last"))
)


def plan(tx: Transaction, uid: str, after: int) -> list[Merged]:
    rows = tx.rows(_UNMERGED, uid=uid, after=after)
    # A running attempt may repeat an append, which only the row of that number makes harmless.
    end = turns.end_before(tx, uid, stream.NO_END) if len(rows) > 1 else 0
    return list(merged((row["number"], loads(row["chunks"])) for row in rows if row["number"] < end))


def apply(tx: Transaction, plans: Mapping[str, Sequence[Merged]]) -> None:
    """By `uid`. The caller holds the instances, and knows that none was merged since its plan was made."""
    for query in (_REPLACE, _DROP):
        for uid, runs in plans.items():
            for run in runs:
                tx.change(batches, query, uid=uid, **run._asdict())
