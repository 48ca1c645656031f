"""Events that are sent to an instance from outside. Each ends one `wait_for`, even one that begins later."""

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

_OF_INSTANCE = events.c.instance_uid == bindparam("uid")
_OLDEST = select(events.c.id).where(_OF_INSTANCE, events.c.name == bindparam("name")).order_by(events.c.id)
_TAKE = Query(
    events.delete()
    .where(events.c.id == _OLDEST.limit(literal_column("1")).correlate(None).scalar_subquery())
    .returning(events.c.body)
)
_COUNT = Query(select(func.count().label("count")).where(_OF_INSTANCE))
_FORGET = Query(events.delete().where(_OF_INSTANCE))
_of = schema.waits.c
_WAITING = Query(
    waits.WAIT.where(_of.instance_uid == bindparam("uid"), waits.IS_OPEN, _of.kind == constant("event"))
    .where(_of.expires_at.is_(None) | (_of.expires_at > NOW))
    .order_by(_of.asked_at, _of.id)
)


def send(tx: Transaction, uid: str, name: str, body: Any, by: str | None) -> bool:
    """Returns whether something was waiting for it. If not, it is kept."""
    fence.hold(tx, uid)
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
