"""Events that are sent to an instance from outside. Each ends one `wait_for`, even one that begins later."""

import hashlib
import json
from typing import Any

from sqlalchemy import bindparam, func, literal_column, select

from flue_workers import refusals
from flue_workers.conversation.encoding import Json, dumps, loads
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import NOW, Query, constant
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.schema import events
from flue_workers.ledger.submissions import fence
from flue_workers.ledger.waits import waits

#: How many events an instance holds that nothing has waited for yet.
MOST_KEPT = 1000

_KEPT = (events.c.instance_uid == bindparam("uid")) & events.c.body.is_not(None)
_OLDEST = select(events.c.id).where(_KEPT, events.c.name == bindparam("name")).order_by(events.c.id)
_TAKE = Query(
    events.delete()
    .where(events.c.id == _OLDEST.limit(literal_column("1")).correlate(None).scalar_subquery())
    .returning(events.c.body)
)
_COUNT = Query(select(func.count().label("count")).where(_KEPT))
_FORGET = Query(events.delete().where(_KEPT))
_WITH_KEY = Query(
    select(events.c.digest).where(
        events.c.instance_uid == bindparam("uid"), events.c.idempotency_key == bindparam("key")
    )
)
_of = schema.waits.c
_WAITING = Query(
    waits.WAIT.where(_of.instance_uid == bindparam("uid"), waits.IS_OPEN, _of.kind == constant("event"))
    .where(_of.expires_at.is_(None) | (_of.expires_at > NOW))
    .order_by(_of.asked_at, _of.id)
)


def send(tx: Transaction, uid: str, name: str, body: Any, by: str | None, key: str | None = None) -> bool:
    """Returns whether something was waiting for it. If not, it is kept, unless its `key` shows a repeat."""
    fence.hold(tx, uid)
    if key is not None and _is_repeat(tx, uid, name, body, key):
        return False
    waiting = (waits.wait_row(row) for row in tx.rows(_WAITING, uid=uid))
    if wait := next((each for each in waiting if each.call.tool_name == name), None):
        waits.record_answer(tx, wait, {"result": body}, by)
        tx.effects.append(DriveDue())
    elif tx.rows(_COUNT, uid=uid)[0]["count"] < MOST_KEPT:
        tx.insert(events, instance_uid=uid, name=name, body=dumps(body))
    else:
        raise refusals.queue_full("This instance", MOST_KEPT)
    return wait is not None


def take(tx: Transaction, uid: str, name: str) -> Json | None:
    """The answer to a new wait, if its event came first. The caller holds the instance's lock."""
    row = tx.row(_TAKE, uid=uid, name=name)
    return None if row is None else {"result": loads(row["body"])}


def forget(tx: Transaction, uid: str) -> None:
    """An event that a run did not take must not answer the next, which would be about something else."""
    if (instance := instances.lock(tx, uid)) and not instance.unsettled:
        tx.rows(_FORGET, uid=uid)


def _is_repeat(tx: Transaction, uid: str, name: str, body: Any, key: str) -> bool:
    """Records the key if it is new. It has a row of its own, so that it outlasts the event and its run."""
    digest = hashlib.sha256(json.dumps([name, body], sort_keys=True).encode()).hexdigest()
    if (earlier := tx.row(_WITH_KEY, uid=uid, key=key)) is None:
        tx.insert(events, instance_uid=uid, name=name, idempotency_key=key, digest=digest)
    elif earlier["digest"] != digest:
        raise refusals.event_key_reused()
    return earlier is not None
