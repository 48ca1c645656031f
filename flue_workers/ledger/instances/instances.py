"""Finding, locking and creating instances."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from sqlalchemy import (
    ClauseElement,
    Column,
    Integer,
    Select,
    Text,
    bindparam,
    func,
    literal_column,
    select,
    true,
)

from flue_workers import refusals
from flue_workers.address import Address
from flue_workers.conversation.encoding import dumps
from flue_workers.ids import new_id
from flue_workers.ledger.db.query import NOW, Flavour, Query
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.instances import ownership
from flue_workers.ledger.instances.ownership import ANYONE, Requester
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.schema import instances

_FIELDS = [field.name for field in fields(InstanceRow)]
_GIVEN_AT_CREATION = ("uid", "address_key", "tenant", "path", "agent", "parent_uid", "initial_data", "owner")
INSTANCE = select(*(instances.c[name] for name in _FIELDS), NOW.label("now"))
#: An instance that expires is kept this long while it has a message that waits.
_KEPT_WHILE_BUSY = 86_400


class NewInstance(NamedTuple):
    address: Address
    initial_data: Any = None
    #: For a root. A child has its parent's.
    owner: str | None = None


def _locking(statement: Select[Any]) -> Query:
    # NO KEY UPDATE, which does not hold up the foreign key checks of other transactions.
    return Query(statement.with_for_update(key_share=True))


def _skipping_locked(column: Column[str]) -> Query:
    return Query(
        lambda flavour: (
            INSTANCE.add_columns(column.label("key"))
            .where(flavour.among(column, "keys"))
            .with_for_update(of=instances, key_share=True, skip_locked=True)
        )
    )


def _create(flavour: Flavour) -> ClauseElement:
    given = flavour.given(**{f"new_{name}": Text for name in _GIVEN_AT_CREATION})
    zero = literal_column("0", Integer)
    fixed = {
        "created_at": NOW,
        "active_at": NOW,
        "admitted_seq": zero,
        "settled_seq": zero,
        "state_version": zero,
    }
    # SQLite cannot parse ON CONFLICT after a SELECT that has no WHERE.
    rows = select(given, *fixed.values()).where(true())
    return (
        flavour.insert(instances)
        .from_select([*_GIVEN_AT_CREATION, *fixed], rows)
        .on_conflict_do_nothing(index_elements=["address_key"])
        .returning(*INSTANCE.selected_columns, instances.c.address_key.label("key"))
    )


_AT = INSTANCE.where(instances.c.address_key == bindparam("key"))
_WITH_UID = INSTANCE.where(instances.c.uid == bindparam("uid"))
_FIND, _LOCK_AT = Query(_AT), _locking(_AT)
_GET, _LOCK = Query(_WITH_UID), _locking(_WITH_UID)
_PIN_AT = Query(_AT.with_for_update(read=True, key_share=True))
_TRY_LOCK, _TRY_LOCK_AT = _skipping_locked(instances.c.uid), _skipping_locked(instances.c.address_key)
_LOCK_MANY_AT = Query(
    lambda flavour: (
        INSTANCE.add_columns(instances.c.address_key.label("key"))
        .where(flavour.among(instances.c.address_key, "keys"))
        .order_by(instances.c.uid)
        .with_for_update(of=instances, key_share=True)
    )
)
_CREATE = Query(_create)
_OF_PARENT = instances.c.parent_uid == bindparam("uid")
_CHILDREN = Query(INSTANCE.where(_OF_PARENT).order_by(instances.c.created_at, instances.c.uid))
_CHILD_COUNT = Query(select(func.count().label("count")).where(_OF_PARENT))


def instance_row(row: Row) -> InstanceRow:
    return InstanceRow(*[row[name] for name in _FIELDS])


def _one(tx: Transaction, query: Query, **parameters: Any) -> InstanceRow | None:
    if (row := tx.row(query, **parameters)) is None:
        return None
    tx.note_time(row)
    return instance_row(row)


def find(tx: Transaction, address: Address) -> InstanceRow | None:
    return _one(tx, _FIND, key=address.key)


def get(tx: Transaction, uid: str) -> InstanceRow | None:
    return _one(tx, _GET, uid=uid)


def lock_at(tx: Transaction, address: Address) -> InstanceRow | None:
    return _one(tx, _LOCK_AT, key=address.key)


def pin_at(tx: Transaction, address: Address) -> InstanceRow | None:
    """Keep the instance from being deleted. Unlike its lock, this holds up none of its work."""
    return _one(tx, _PIN_AT, key=address.key)


def lock(tx: Transaction, uid: str) -> InstanceRow | None:
    return _one(tx, _LOCK, uid=uid)


def _by_key(tx: Transaction, rows: Sequence[Row]) -> dict[str, InstanceRow]:
    if rows:
        tx.note_time(rows[0])
    return {row["key"]: instance_row(row) for row in rows}


def try_lock(tx: Transaction, uids: list[str]) -> dict[str, InstanceRow]:
    """Lock those that can be had without waiting, and give them by `uid`."""
    return _by_key(tx, tx.rows(_TRY_LOCK, keys=uids) if uids else [])


def try_lock_at(tx: Transaction, address_keys: list[str]) -> dict[str, InstanceRow]:
    """Like `try_lock`, by address key."""
    return _by_key(tx, tx.rows(_TRY_LOCK_AT, keys=address_keys))


def create_many(
    tx: Transaction, wanted: Sequence[NewInstance], parent: InstanceRow | None
) -> dict[str, InstanceRow]:
    """Create each unless it exists. Gives the new ones by address key."""
    if not wanted:
        return {}
    # Sorted, so that two transactions that create the same instances cannot deadlock.
    rows = [
        (
            new_id("inst"),
            address.key,
            address.tenant,
            address.path,
            address.agent,
            parent and parent.uid,
            dumps(data),
            parent.owner if parent else owner,
        )
        for address, data, owner in sorted(wanted, key=lambda each: each.address.key)
    ]
    columns = zip(_GIVEN_AT_CREATION, zip(*rows, strict=True), strict=True)
    return _by_key(tx, tx.rows(_CREATE, **{f"new_{name}": list(values) for name, values in columns}))


def save(tx: Transaction, instance: InstanceRow, **changes: Any) -> None:
    vars(instance).update(changes)
    if instance.keep_for is not None:
        changes["expires_at"] = tx.now + max(instance.keep_for, _KEPT_WHILE_BUSY if instance.unsettled else 0)
    tx.update(instances, instance.uid, active_at=tx.now, **changes)


def children(tx: Transaction, uid: str) -> list[InstanceRow]:
    return [instance_row(row) for row in tx.rows(_CHILDREN, uid=uid)]


def lock_or_create(
    tx: Transaction,
    address: Address,
    parent: InstanceRow | None,
    *,
    max_children: int,
    initial_data: Any = None,
    owner: str | None = None,
) -> tuple[InstanceRow, bool]:
    """Lock the instance under `parent`, which the caller holds. Also says whether it is new."""
    while (instance := lock_at(tx, address)) is None:
        if parent is not None and tx.rows(_CHILD_COUNT, uid=parent.uid)[0]["count"] >= max_children:
            raise refusals.too_many_children(max_children)
        if created := create_many(tx, [NewInstance(address, initial_data, owner)], parent):
            return created[address.key], True
    return instance, False


def lock_or_create_children(
    tx: Transaction, parent: InstanceRow, addresses: list[Address], max_children: int
) -> dict[str, InstanceRow]:
    """By address key, under a parent that the caller holds. Those that would be too many are left out."""
    found = _by_key(tx, tx.rows(_LOCK_MANY_AT, keys=[address.key for address in addresses]))
    missing = [NewInstance(address) for address in addresses if address.key not in found]
    room = max_children - tx.rows(_CHILD_COUNT, uid=parent.uid)[0]["count"] if missing else 0
    return found | create_many(tx, missing[: max(room, 0)], parent)


def reach(
    tx: Transaction,
    address: Address,
    creatable: list[bool],
    *,
    max_children: int,
    initial_data: Any = None,
    requester: Requester = ANYONE,
) -> tuple[InstanceRow, bool]:
    """Lock the instance at `address`, creating each missing hop that `creatable` allows."""
    if len(address.hops) > 1 and (instance := lock_at(tx, address)):
        ownership.check(tx, instance, requester, created=False)
        return instance, False
    instance, created = None, False
    for hop, may_create in zip(address.lineage(), creatable, strict=True):
        if may_create:
            data = initial_data if hop is address else None
            instance, created = lock_or_create(
                tx, hop, instance, max_children=max_children, initial_data=data, owner=requester.subject
            )
        elif found := lock_at(tx, hop):
            instance, created = found, False
        else:
            raise refusals.not_creatable(hop.path)
        ownership.check(tx, instance, requester, created=created)
    assert instance is not None
    return instance, created
