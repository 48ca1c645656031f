"""Finds where a stream's turns begin and end, so that a long one need not be read from its start.

A turn ends with the batch that settles it. Later chunks change none of its messages, except that a reset
replaces them all. So chunks can be folded from the end of any turn.
"""

from typing import NamedTuple

from sqlalchemy import ClauseElement, bindparam, func, or_, select

from flue_workers.conversation.closing import CLOSED_NOTES
from flue_workers.conversation.encoding import dumps
from flue_workers.ledger.db.query import Flavour, Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import batches


class Span(NamedTuple):
    """The batches that follow `after`, up to `last` or else the head."""

    after: int
    last: int | None


_of = batches.c
_OF_INSTANCE = _of.instance_uid == bindparam("uid")
# Only a batch's own last note can end its text, whatever the other notes hold.
_ENDS = select(_of.number).where(
    _OF_INSTANCE, or_(*(_of.notes.like(f"%{dumps(note)}]") for note in CLOSED_NOTES))
)


def _mentions(flavour: Flavour) -> ClauseElement:
    is_mention = flavour.contains(_of.chunks, "quoted")
    is_reset = _of.chunks.like('%{"type":"conversation-reset",%')
    return select(
        func.min(_of.number).filter(is_mention).label("first"), func.max(_of.number).label("last")
    ).where(_OF_INSTANCE, is_mention | is_reset)


_END_BEFORE = Query(
    _ENDS.where(_of.number < bindparam("number"))
    .order_by(_of.number.desc())
    .limit(1)
    .offset(bindparam("skip"))
)
_END_FROM = Query(_ENDS.where(_of.number >= bindparam("number")).order_by(_of.number).limit(1))
_MENTIONS = Query(_mentions)


def end_before(tx: Transaction, uid: str, number: int, *, skip: int = 0) -> int:
    """The latest batch before `number` that ends a turn, after skipping so many. 0 if there is none."""
    row = tx.row(_END_BEFORE, uid=uid, number=number, skip=skip)
    return int(row["number"]) if row else 0


def about(tx: Transaction, uid: str, id: str) -> Span:
    """Whole turns that say all that the stream does of a message or a submission.

    They reach to the last reset, which may have taken it back. If nothing names it, there are none.
    """
    found = tx.rows(_MENTIONS, uid=uid, quoted=dumps(id))[0]
    if found["first"] is None:
        return Span(0, 0)
    end = tx.row(_END_FROM, uid=uid, number=found["last"])
    return Span(end_before(tx, uid, found["first"]), end["number"] if end else None)
