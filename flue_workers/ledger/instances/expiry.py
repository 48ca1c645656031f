"""Removing what has grown old: bookkeeping rows always, and idle trees if retention is on."""

from typing import NamedTuple

from sqlalchemy import Column, bindparam, select

from flue_workers.ledger.db.query import NOW, Query, any_row, constant
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import deletion
from flue_workers.ledger.instances.deletion import SUBTREE
from flue_workers.ledger.instances.instances import INSTANCE, instance_row, lock
from flue_workers.ledger.schema import api_keys, instances, schedules, submissions, tenant_turns
from flue_workers.ledger.submissions import usage

#: A tenant with no row counts as served longest ago, which by then it is.
_TURN_LIFETIME = 86_400

_of, _runs = instances.c, submissions.c


class ScanPage(NamedTuple):
    """Part of a walk over the instances, the oldest first."""

    idle_roots: list[str]
    #: Where to go on, or None if no later instance is old enough.
    cursor: str | None


def _delete_older(key: Column[str], time: Column[float]) -> Query:
    old = select(key).where(time <= NOW - bindparam("age")).limit(bindparam("most"))
    return Query(key.table.delete().where(key.in_(old.with_for_update(skip_locked=True))).returning(key))


_EXPIRED_TOKENS = _delete_older(api_keys.c.id, api_keys.c.expires_at)
_OLD_TURNS = _delete_older(tenant_turns.c.tenant, tenant_turns.c.served_at)

_IS_IN_USE = (
    (_of.active_at > NOW - bindparam("age"))
    | (_of.admitted_seq > _of.settled_seq)
    | any_row(schedules.c.instance_uid, schedules.c.instance_uid == _of.uid)
    # A callback can outlive its schedule.
    | any_row(
        _runs.instance_uid,
        _runs.instance_uid == _of.uid,
        _runs.seq.is_(None),
        _runs.status != constant("settled"),
    )
)
_WALK = Query(
    select(_of.uid, _of.created_at, (_of.parent_uid.is_(None) & ~_IS_IN_USE).label("is_idle_root"))
    .where(_of.uid > bindparam("after"))
    .order_by(_of.uid)
    .limit(bindparam("most"))
)
_tree = select(_of.uid).join(SUBTREE, SUBTREE.c.uid == _of.uid)
_TREE = Query(_tree.add_columns(_IS_IN_USE.label("is_in_use")))
_LOCK_TREE = Query(_tree.order_by(SUBTREE.c.depth, _of.uid).with_for_update(of=instances))
_LOCK_EXPIRED = Query(
    lambda flavour: INSTANCE.where(flavour.among(_of.uid, "uids"), _of.expires_at <= NOW).with_for_update(
        of=instances, skip_locked=True
    )
)


def clear_bookkeeping(tx: Transaction, most: int) -> bool:
    """Returns whether there may be more."""
    cleared = tx.rows(_EXPIRED_TOKENS, age=0, most=most), tx.rows(_OLD_TURNS, age=_TURN_LIFETIME, most=most)
    return most in (*map(len, cleared), usage.merge_old_shards(tx, most))


def walk(tx: Transaction, after: str, age: float, *, most_rows: int, most_roots: int) -> ScanPage:
    """A `uid` begins with its time, so the walk ends at the first that are too young to be idle."""
    rows = tx.rows(_WALK, after=after, age=age, most=most_rows)
    roots = [row["uid"] for row in rows if row["is_idle_root"]][:most_roots]
    if len(roots) == most_roots:
        return ScanPage(roots, roots[-1])
    has_more = len(rows) == most_rows and rows[-1]["created_at"] <= tx.now - age
    return ScanPage(roots, rows[-1]["uid"] if has_more else None)


def idle_tree(tx: Transaction, uid: str, age: float) -> list[str]:
    """The tree's instances, or none if any of them has unsettled work, a schedule or recent activity."""
    rows = tx.rows(_TREE, uid=uid, age=age)
    return [] if any(row["is_in_use"] for row in rows) else [row["uid"] for row in rows]


def delete_if_idle(tx: Transaction, uid: str, age: float) -> bool:
    if (root := lock(tx, uid)) is None:
        return False
    # Look only once every lock is held, so that a message admitted meanwhile is seen.
    tx.rows(_LOCK_TREE, uid=uid)
    if is_idle := bool(idle_tree(tx, uid, age)):
        deletion.delete(tx, root)
    return is_idle


def delete_expired(tx: Transaction, uids: list[str]) -> int:
    """Delete those of these trees that were to be kept for only so long, and are that old now."""
    expired = [instance_row(row) for row in tx.rows(_LOCK_EXPIRED, uids=uids)]
    for instance in expired:
        deletion.delete(tx, instance)
    return len(expired)
