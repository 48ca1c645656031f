"""Events that are sent to an instance from outside. Each ends one `wait_for`, even one that begins later."""

from typing import Any

from sqlalchemy import bindparam, func, literal_column, select

from flue_workers import refusals
from flue_workers.conversation.encoding import Json, content_hash, dumps, loads
from flue_workers.definition import AgentDefinition
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import NOW, Query, constant
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import events
from flue_workers.ledger.submissions import fence
from flue_workers.ledger.waits import waits

#: How many events an instance holds that nothing has waited for yet.
MOST_KEPT = 1000

# By its lack of a key, so that the index leads past the rows of every key that was ever used.
_KEPT = (events.c.instance_uid == bindparam("uid")) & events.c.idempotency_key.is_(None)
_IS_CURRENT = events.c.last_seq.is_(None) | (events.c.last_seq >= bindparam("seq"))
_OLDEST = (
    select(events.c.id).where(_KEPT, _IS_CURRENT, events.c.name == bindparam("name")).order_by(events.c.id)
)
_TAKE = Query(
    events.delete()
    .where(events.c.id == _OLDEST.limit(literal_column("1")).correlate(None).scalar_subquery())
    .returning(events.c.body)
)
_COUNT = Query(select(func.count().label("count")).where(_KEPT))
_FORGET_STALE = Query(events.delete().where(_KEPT, ~_IS_CURRENT))
_PASS_ON = Query(
    events.update().where(_KEPT, events.c.last_seq >= bindparam("seq")).values(last_seq=bindparam("new_seq"))
)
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
    .with_for_update(of=schema.waits)
)


def send(
    tx: Transaction,
    uid: str,
    agent: AgentDefinition,
    name: str,
    body: Any,
    by: str | None,
    key: str | None = None,
) -> bool:
    """Returns whether something was waiting for it. If not, it is kept, unless its `key` shows a repeat."""
    instance = fence.hold(tx, uid)
    if key is not None and _is_repeat(tx, uid, name, body, key):
        return False
    waiting = (waits.wait_row(row) for row in tx.rows(_WAITING, uid=uid))
    if wait := next((each for each in waiting if each.call.tool_name == name), None):
        waits.record_answer(tx, wait, {"result": body}, by)
        tx.effects.append(DriveDue())
    else:
        _make_room(tx, instance)
        # A run that begins after these is about something else, so this event must not answer it.
        last_seq = max(instance.admitted_seq, instance.settled_seq + 1) if agent.workflow else None
        tx.insert(events, instance_uid=uid, name=name, body=dumps(body), last_seq=last_seq)
    return wait is not None


def take(tx: Transaction, submission: SubmissionRow, name: str) -> Json | None:
    """The answer to a new wait, if its event came first. The caller holds the instance's lock."""
    row = tx.row(_TAKE, uid=submission.instance_uid, seq=submission.seq or 0, name=name)
    return None if row is None else {"result": loads(row["body"])}


def pass_to_retry(tx: Transaction, instance: InstanceRow, failed: SubmissionRow) -> None:
    """Let the submission that was just admitted take the events that the failed one left."""
    tx.change(events, _PASS_ON, uid=instance.uid, seq=failed.seq, new_seq=instance.admitted_seq)


def _make_room(tx: Transaction, instance: InstanceRow) -> None:
    """Events that ended runs left are dropped only now, because a retry may still want them."""

    def is_full() -> bool:
        return bool(tx.rows(_COUNT, uid=instance.uid)[0]["count"] >= MOST_KEPT)

    if is_full():
        tx.change(events, _FORGET_STALE, uid=instance.uid, seq=instance.settled_seq + 1)
        if is_full():
            raise refusals.queue_full("This instance", MOST_KEPT)


def _is_repeat(tx: Transaction, uid: str, name: str, body: Any, key: str) -> bool:
    """Records the key if it is new. It has a row of its own, so that it outlasts the event and its run."""
    digest = content_hash([name, body])
    if (earlier := tx.row(_WITH_KEY, uid=uid, key=key)) is None:
        tx.insert(events, instance_uid=uid, name=name, idempotency_key=key, digest=digest)
    elif earlier["digest"] != digest:
        raise refusals.event_key_reused()
    return earlier is not None
