"""Instances' shared state.

An edit runs user code between its read and its write, so it takes a lease in the row rather than
holding a transaction open. The write succeeds only if nobody else has taken that lease since.
"""

from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from flue_workers.address import Address
from flue_workers.conversation.encoding import loads
from flue_workers.errors import StateLockLost
from flue_workers.ledger.db.query import NOW, Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import StateChanged
from flue_workers.ledger.instances.instances import INSTANCE, find, instance_row
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.schema import instances
from flue_workers.ledger.submissions import fence
from flue_workers.ledger.submissions.fence import Authority


class Contents(NamedTuple):
    instance: InstanceRow
    initial_data: Any
    #: JSON, or None until the state is first changed.
    state: str | None


_WITH_UID = instances.c.uid == bindparam("_uid")
_IS_OURS = instances.c.state_lock == bindparam("token")
_IS_FREE = instances.c.state_lock.is_(None) | (instances.c.state_lock_until <= NOW)
_UNLOCKED = {"state_lock": None, "state_lock_until": None}
_LEASED = {"state_lock": bindparam("token"), "state_lock_until": NOW + bindparam("lease")}

_CONTENTS = Query(INSTANCE.add_columns(instances.c.initial_data, instances.c.state).where(_WITH_UID))
_VERSIONS = Query(
    lambda flavour: select(instances.c.uid, instances.c.state_version).where(
        flavour.among(instances.c.uid, "uids")
    )
)
_LATEST = Query(
    lambda flavour: select(instances.c.uid, instances.c.state_version, instances.c.state).where(
        flavour.among(instances.c.uid, "uids"), instances.c.state.is_not(None)
    )
)
_LOCK = Query(
    instances.update().where(_WITH_UID, _IS_FREE | _IS_OURS).values(_LEASED).returning(instances.c.state)
)
_RENEW = Query(instances.update().where(_WITH_UID, _IS_OURS).values(_LEASED))
_UNLOCK = Query(instances.update().where(_WITH_UID, _IS_OURS).values(_UNLOCKED))
_WRITE = Query(
    instances.update()
    .where(_WITH_UID, _IS_OURS)
    .values(state=bindparam("new"), state_version=instances.c.state_version + 1, active_at=NOW, **_UNLOCKED)
    .returning(instances.c.state_version)
)


def contents(tx: Transaction, uid: str) -> Contents | None:
    row = tx.row(_CONTENTS, _uid=uid)
    return None if row is None else Contents(instance_row(row), loads(row["initial_data"]), row["state"])


def contents_at(tx: Transaction, address: Address) -> Contents | None:
    instance = find(tx, address)
    return None if instance is None else contents(tx, instance.uid)


def versions(tx: Transaction, uids: list[str]) -> dict[str, int]:
    """The state's version for each of `uids` that still exists."""
    return {row["uid"]: row["state_version"] for row in tx.rows(_VERSIONS, uids=uids)}


def latest(tx: Transaction, uids: list[str]) -> list[tuple[str, int, str]]:
    """The `uid`, version and state of each of `uids` that has stored one."""
    return [(row["uid"], row["state_version"], row["state"]) for row in tx.rows(_LATEST, uids=uids)]


def lock(tx: Transaction, authority: Authority, token: str, lease: float) -> tuple[int, str | None] | None:
    """Take the lease and read the version and state, unless another edit holds it."""
    instance = fence.hold(tx, authority)
    row = tx.row(_LOCK, _uid=instance.uid, token=token, lease=lease)
    return None if row is None else (instance.state_version, row["state"])


def renew(tx: Transaction, uid: str, token: str, lease: float) -> None:
    tx.rows(_RENEW, _uid=uid, token=token, lease=lease)


def unlock(tx: Transaction, uid: str, token: str) -> None:
    tx.rows(_UNLOCK, _uid=uid, token=token)


def write(tx: Transaction, authority: Authority, token: str, state: str) -> int:
    uid = fence.hold(tx, authority).uid
    if (row := tx.row(_WRITE, _uid=uid, token=token, new=state)) is None:
        raise StateLockLost("Another edit took over the state while this one was stalled.")
    version: int = row["state_version"]
    tx.effects.append(StateChanged(uid, version, state))
    return version
