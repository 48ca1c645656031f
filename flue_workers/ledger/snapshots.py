"""What the model remembers at the end of one of a conversation's turns, so that no earlier note is needed.

A snapshot is only a shortcut. The stream keeps every note, so losing one costs nothing but time.
"""

from sqlalchemy import BigInteger, ClauseElement, Text, bindparam, select

from flue_workers.ledger.db.query import Flavour, Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import instances, snapshots

_of = snapshots.c


def _save(flavour: Flavour) -> ClauseElement:
    row = (
        select(instances.c.uid, bindparam("last", type_=BigInteger), bindparam("encoded", type_=Text))
        .where(instances.c.uid == bindparam("uid"))
        # A deletion that is under way then leaves no row to insert, and breaks no foreign key.
        .with_for_update(read=True, key_share=True)
    )
    insert = flavour.insert(snapshots).inline().from_select(list(_of), row)
    return insert.on_conflict_do_update(
        index_elements=[_of.instance_uid],
        set_={"number": insert.excluded.number, "notes": insert.excluded.notes},
        where=_of.number < insert.excluded.number,
    )


_SAVE = Query(_save)
_COPY = Query(
    snapshots.insert()
    .inline()
    .from_select(
        list(_of),
        select(bindparam("target", type_=Text), _of.number, _of.notes).where(
            _of.instance_uid == bindparam("uid"), _of.number <= bindparam("last")
        ),
    )
)


def save(tx: Transaction, uid: str, number: int, notes: str) -> None:
    """`notes` stand for all up to that batch, which has committed. Of two snapshots the later is kept."""
    tx.rows(_SAVE, uid=uid, last=number, encoded=notes)


def copy(tx: Transaction, uid: str, target_uid: str, last: int) -> None:
    """For a fork that shares the batches up to `last`, unless the snapshot is of a later one."""
    tx.rows(_COPY, uid=uid, target=target_uid, last=last)
