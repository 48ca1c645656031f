"""What is due for the drive. Each question reads an index of only the rows that need attention."""

from typing import Literal, NamedTuple

from sqlalchemy import Column, bindparam, exists, func, select

from flue_workers.ledger.cluster import workers
from flue_workers.ledger.db.query import NOW, Query, any_row
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import deliveries, instances, schedules, submissions, waits
from flue_workers.ledger.submissions.capacity import ANY_READY

Topic = Literal["waits", "postponed", "overdue", "undelivered", "schedules", "expired", "deliveries"]


class Agenda(NamedTuple):
    waits: bool
    postponed: bool
    overdue: bool
    undelivered: bool
    schedules: bool
    expired: bool
    deliveries: bool
    lapsed_workers: bool
    ready: bool


#: For each topic, the id that its verb takes and the time at which a row is due.
_TOPICS: dict[Topic, tuple[Column[str], Column[float]]] = {
    "waits": (waits.c.submission_id, waits.c.due_at),
    "postponed": (submissions.c.id, submissions.c.wake_at),
    "overdue": (submissions.c.id, submissions.c.deadline),
    "undelivered": (submissions.c.id, submissions.c.resend_at),
    "schedules": (schedules.c.id, schedules.c.due_at),
    "expired": (instances.c.uid, instances.c.expires_at),
    "deliveries": (deliveries.c.id, deliveries.c.due_at),
}
_AGENDA = Query(
    select(
        *(any_row(time, time <= NOW).label(topic) for topic, (_, time) in _TOPICS.items()),
        exists().where(~workers.IS_ALIVE).label("lapsed_workers"),
        ANY_READY.label("ready"),
    )
)
_DUE = {
    topic: Query(select(key.label("id")).where(time <= NOW).order_by(time).limit(bindparam("most")))
    for topic, (key, time) in _TOPICS.items()
}
# One submission may have thousands of waits due, which must not crowd the others out.
_DUE["waits"] = Query(
    select(waits.c.submission_id.label("id"))
    .where(waits.c.due_at <= NOW)
    .group_by(waits.c.submission_id)
    .order_by(func.min(waits.c.due_at))
    .limit(bindparam("most"))
)


def agenda(tx: Transaction) -> Agenda:
    """One cheap question that tells a drive pass which of its steps have anything to do."""
    row = tx.rows(_AGENDA)[0]
    return Agenda(*[bool(row[name]) for name in Agenda._fields])


def due(tx: Transaction, topic: Topic, most: int) -> list[str]:
    """The ids that have been due for longest."""
    return [row["id"] for row in tx.rows(_DUE[topic], most=most)]
