"""Finding, locking and creating instances."""

from dataclasses import fields
from typing import Any

from sqlalchemy import Select, bindparam, func, select

from flue_workers.address import Address
from flue_workers.conversation.encoding import dumps
from flue_workers.errors import InstanceDeleted, Refusal, Superseded
from flue_workers.ids import new_id
from flue_workers.ledger.db.transaction import NOW, Query, Row, Transaction, bound
from flue_workers.ledger.rows import Claim, Firing, InstanceRow
from flue_workers.ledger.schema import instances, schedules

#: What a write acts under: an attempt's claim, a schedule's firing, or just a living instance's `uid`.
Authority = Claim | Firing | str

_FIELDS = [field.name for field in fields(InstanceRow)]
INSTANCE = select(*(instances.c[name] for name in _FIELDS), NOW.label("now"))


def _locking(statement: Select[Any]) -> Query:
    # NO KEY UPDATE, which does not hold up the foreign key checks of other transactions.
    return Query(statement.with_for_update(key_share=True))


_AT = INSTANCE.where(instances.c.address_key == bindparam("key"))
_WITH_UID = INSTANCE.where(instances.c.uid == bindparam("uid"))
_FIND, _LOCK_AT = Query(_AT), _locking(_AT)
_GET, _LOCK = Query(_WITH_UID), _locking(_WITH_UID)
_TRY_LOCK = Query(
    lambda flavour: INSTANCE.where(flavour.among(instances.c.uid, "uids")).with_for_update(
        of=instances, key_share=True, skip_locked=True
    )
)
_CREATE = Query(
    lambda flavour: (
        flavour.insert(instances)
        .values(bound("uid", "address_key", "tenant", "path", "agent", "parent_uid", "initial_data"))
        .values(created_at=NOW, active_at=NOW, fence=0, admitted_seq=0, settled_seq=0, state_version=0)
        .on_conflict_do_nothing(index_elements=["address_key"])
        .returning(*INSTANCE.selected_columns)
    )
)
_OF_PARENT = instances.c.parent_uid == bindparam("uid")
_CHILDREN = Query(INSTANCE.where(_OF_PARENT).order_by(instances.c.created_at, instances.c.uid))
_CHILD_COUNT = Query(select(func.count().label("count")).where(_OF_PARENT))
_SCHEDULE_FENCE = Query(select(schedules.c.fence).where(schedules.c.id == bindparam("id")))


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


def lock(tx: Transaction, uid: str) -> InstanceRow | None:
    return _one(tx, _LOCK, uid=uid)


def try_lock(tx: Transaction, uids: list[str]) -> dict[str, InstanceRow]:
    """Lock those that can be had without waiting."""
    rows = tx.rows(_TRY_LOCK, uids=uids)
    if rows:
        tx.note_time(rows[0])
    return {row["uid"]: instance_row(row) for row in rows}


def hold(tx: Transaction, authority: Authority) -> InstanceRow:
    """Lock the instance, provided that `authority` still stands. This is the fence."""
    uid = authority if isinstance(authority, str) else authority.instance
    if (instance := lock(tx, uid)) is None:
        raise InstanceDeleted(f"Instance {uid} was deleted.")
    if isinstance(authority, Claim) and instance.fence != authority.fence:
        raise Superseded(f"The claim on {authority.submission} has ended.")
    if isinstance(authority, Firing):
        # A callback may cancel its own schedule and carry on.
        schedule = tx.row(_SCHEDULE_FENCE, id=authority.schedule)
        if schedule is not None and schedule["fence"] != authority.fence:
            raise Superseded(f"The firing of {authority.schedule} has ended.")
    return instance


def save(tx: Transaction, instance: InstanceRow, **changes: Any) -> None:
    vars(instance).update(changes)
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
) -> tuple[InstanceRow, bool]:
    """Lock the instance under `parent`, which the caller holds. Also says whether it is new."""
    while (instance := lock_at(tx, address)) is None:
        if parent is not None and tx.rows(_CHILD_COUNT, uid=parent.uid)[0]["count"] >= max_children:
            raise Refusal(409, "too_many_children", f"An instance has at most {max_children} children.")
        created = _one(
            tx,
            _CREATE,
            uid=new_id("inst"),
            address_key=address.key,
            tenant=address.tenant,
            path=address.path,
            agent=address.agent,
            parent_uid=parent and parent.uid,
            initial_data=dumps(initial_data),
        )
        if created is not None:
            return created, True
    return instance, False


def reach(
    tx: Transaction, address: Address, creatable: list[bool], *, max_children: int, initial_data: Any = None
) -> tuple[InstanceRow, bool]:
    """Lock the instance at `address`, creating each missing hop that `creatable` allows."""
    if len(address.hops) > 1 and (instance := lock_at(tx, address)):
        return instance, False
    instance, created = None, False
    for hop, may_create in zip(address.lineage(), creatable, strict=True):
        if may_create:
            data = initial_data if hop is address else None
            instance, created = lock_or_create(
                tx, hop, instance, max_children=max_children, initial_data=data
            )
        elif (instance := lock_at(tx, hop)) is None:
            message = f"There is no instance at {hop.path}, and a request cannot create one."
            raise Refusal(404, "agent_instance_not_found", message)
    assert instance is not None
    return instance, created
