"""The one way in which an instance and its subtree are deleted."""

from sqlalchemy import Integer, bindparam, literal_column, select

from flue_workers.address import Address
from flue_workers.conversation.settlements import Settlement
from flue_workers.ledger.cluster import keys
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import Deleted, DriveDue
from flue_workers.ledger.instances import instances, ownership
from flue_workers.ledger.instances.instances import INSTANCE, instance_row
from flue_workers.ledger.instances.ownership import ANYONE, Requester
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.schema import instances as table
from flue_workers.ledger.submissions import fence, submissions, usage
from flue_workers.ledger.submissions.fence import Authority
from flue_workers.ledger.waits import waits

_DELETED = Settlement("aborted", {"message": "The sub-agent was deleted before it answered."})

_top = select(table.c.uid, literal_column("0", Integer).label("depth")).where(table.c.uid == bindparam("uid"))
SUBTREE = _top.cte("subtree", recursive=True)
SUBTREE = SUBTREE.union_all(
    select(table.c.uid, SUBTREE.c.depth + literal_column("1")).where(table.c.parent_uid == SUBTREE.c.uid)
)
_LOCK_SUBTREE = Query(
    INSTANCE.join(SUBTREE, SUBTREE.c.uid == table.c.uid)
    .order_by(SUBTREE.c.depth, table.c.uid)
    .with_for_update(of=table)
)


def delete(tx: Transaction, top: InstanceRow) -> None:
    """Foreign keys take every dependent row along, and with the rows go the fences of their attempts."""
    locked: list[InstanceRow] = []
    # A child that was created while this waited for its parent's lock shows up only in the next read.
    while len(subtree := [instance_row(row) for row in tx.rows(_LOCK_SUBTREE, uid=top.uid)]) != len(locked):
        locked = subtree
    for instance in subtree:
        if active := submissions.oldest_unsettled(tx, instance):
            usage.add_to_totals(tx, active, usage.of_unsettled(tx, active))
    for submission in submissions.lock_queue(tx, subtree[0]):
        if submission.parent_id is not None:
            waits.answer_delegation(tx, submission, _DELETED)
    tx.delete(table, top.uid)
    keys.revoke_within(tx, top.address)
    tx.effects += [Deleted([instance.uid for instance in subtree]), DriveDue()]


def delete_at(
    tx: Transaction, address: Address, authority: Authority | None = None, *, requester: Requester = ANYONE
) -> bool:
    """Delete what lives at `address`, if `authority` still stands. Returns whether anything did."""
    if authority is not None:
        fence.hold(tx, authority)
    if instance := instances.lock_at(tx, address):
        ownership.require_owner(instance, requester)
        delete(tx, instance)
    return instance is not None
