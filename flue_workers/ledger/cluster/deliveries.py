"""The outbox of webhooks. A row lives until its endpoint has accepted it or its tries are used up."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from flue_workers.ids import new_id
from flue_workers.ledger.db.query import NOW, Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.schema import deliveries

IS_DUE = deliveries.c.due_at <= NOW


class Try(NamedTuple):
    """The right to send a delivery, until it is claimed again."""

    delivery: str
    number: int


class Delivery(NamedTuple):
    url: str
    payload: str


_OLDEST_DUE = (
    select(deliveries.c.id)
    .where(IS_DUE)
    .order_by(deliveries.c.due_at)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
)
_CLAIM = Query(
    deliveries.update()
    .where(deliveries.c.id.in_(_OLDEST_DUE), IS_DUE)
    .values(tries=deliveries.c.tries + 1, due_at=NOW + bindparam("lease"))
    .returning(deliveries.c.id, deliveries.c.tries)
)
_IS_HELD = (deliveries.c.id == bindparam("delivery")) & (deliveries.c.tries == bindparam("number"))
_GET_MANY = Query(lambda flavour: select(deliveries).where(flavour.among(deliveries.c.id, "ids")))
_POSTPONE = Query(
    deliveries.update().where(_IS_HELD).values(tries=bindparam("counted"), due_at=NOW + bindparam("delay"))
)


def add(tx: Transaction, about: InstanceRow, url: str, payload: str) -> None:
    whose = {"tenant": about.tenant, "owner": about.owner}
    tx.insert(deliveries, id=new_id("msg"), url=url, payload=payload, **whose, tries=0, due_at=tx.now)


def claim(tx: Transaction, most: int, lease: float) -> list[Try]:
    """A try that does not report back within `lease`, because its worker died, is followed by another."""
    return [Try(row["id"], row["tries"]) for row in tx.rows(_CLAIM, most=most, lease=lease)]


def get_many(tx: Transaction, tries: Sequence[Try]) -> list[Delivery | None]:
    """Gives None for a try that is no longer its delivery's latest."""
    rows = tx.rows(_GET_MANY, ids=[each.delivery for each in tries])
    found = {Try(row["id"], row["tries"]): Delivery(row["url"], row["payload"]) for row in rows}
    return [found.get(each) for each in tries]


def postpone(tx: Transaction, held: Try, delay: float, *, was_tried: bool) -> None:
    tx.rows(_POSTPONE, **held._asdict(), delay=delay, counted=held.number if was_tried else held.number - 1)


def remove_many(tx: Transaction, tries: Sequence[Try]) -> list[None]:
    tx.delete(deliveries, *(each.delivery for each in tries))
    return [None] * len(tries)
