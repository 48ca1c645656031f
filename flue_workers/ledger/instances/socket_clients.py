"""Which clients have had a socket on which instance.

The `agents` client reconnects after any ordinary close, which would bring a deleted instance back.
So each client's id is stored when it connects and outlives the instance, and is then refused for good.
"""

import hashlib

from sqlalchemy import bindparam, literal_column, select

from flue_workers import refusals
from flue_workers.address import Address
from flue_workers.ledger.db.query import NOW, Query, bound
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.instances.ownership import Requester
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.schema import socket_clients

#: A live instance remembers this many of its latest clients, and all those seen within `_RECENT` seconds.
KEPT = 1000
_RECENT = 3600
#: How often an open socket's row must be renewed, so that it always counts as recent.
RENEW_EVERY = 600

_OF_INSTANCE = socket_clients.c.instance_uid == bindparam("uid")
_FIND = Query(
    select(socket_clients.c.instance_uid).where(
        socket_clients.c.address_key == bindparam("key"), socket_clients.c.client_id == bindparam("client")
    )
)
_RECORD = Query(
    lambda flavour: (
        flavour.insert(socket_clients)
        .values(**bound("address_key", "client_id", "instance_uid"), seen_at=NOW)
        .on_conflict_do_update(index_elements=["address_key", "client_id"], set_={"seen_at": NOW})
    )
)
_RENEW = Query(
    lambda flavour: (
        socket_clients.update()
        .where(
            flavour.among(socket_clients.c.instance_uid, "uids"),
            flavour.among(socket_clients.c.client_id, "clients", filters=True),
        )
        .values(seen_at=NOW)
    )
)
_OLDEST_KEPT = (
    select(socket_clients.c.seen_at)
    .where(_OF_INSTANCE)
    .order_by(socket_clients.c.seen_at.desc())
    .limit(literal_column("1"))
    .offset(literal_column(str(KEPT - 1)))
    .correlate(None)
    .scalar_subquery()
)
_FORGET = Query(
    socket_clients.delete().where(
        _OF_INSTANCE, socket_clients.c.seen_at < bindparam("before"), socket_clients.c.seen_at < _OLDEST_KEPT
    )
)


def refuse_if_outlived(tx: Transaction, address: Address, client_id: str) -> None:
    row = tx.row(_FIND, key=address.key, client=_stored(client_id))
    if row is not None and row["instance_uid"] is None:
        raise refusals.instance_deleted()


def enter(
    tx: Transaction,
    address: Address,
    client_id: str | None,
    creatable: list[bool],
    max_children: int,
    requester: Requester,
) -> InstanceRow:
    """Find or create the instance that a socket asks for, and remember its client."""
    instance, _ = instances.reach(tx, address, creatable, max_children=max_children, requester=requester)
    if client_id is not None:
        # Only under the lock is a racing delete sure to show. A refusal rolls back whatever was created.
        refuse_if_outlived(tx, address, client_id)
        tx.rows(_RECORD, address_key=address.key, client_id=_stored(client_id), instance_uid=instance.uid)
        tx.rows(_FORGET, uid=instance.uid, before=tx.now - _RECENT)
    return instance


def renew(tx: Transaction, uids: list[str], client_ids: list[str]) -> None:
    tx.rows(_RENEW, uids=uids, clients=[_stored(each) for each in client_ids])


def _stored(client_id: str) -> str:
    """A client chooses its own id, so it may be of any length and hold anything."""
    return hashlib.sha256(client_id.encode(errors="replace")).hexdigest()[:32]
