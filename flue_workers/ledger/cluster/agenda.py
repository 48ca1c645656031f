"""One cheap question that tells a drive pass which of its steps have anything to do."""

from typing import NamedTuple

from sqlalchemy import exists, select

from flue_workers.ledger.cluster import deliveries, workers
from flue_workers.ledger.db.transaction import Query, Transaction
from flue_workers.ledger.instances import schedules
from flue_workers.ledger.submissions import claims, recovery
from flue_workers.ledger.waits import waits


class Agenda(NamedTuple):
    waits: bool
    overdue: bool
    lapsed_workers: bool
    undelivered: bool
    ready: bool
    schedules: bool
    deliveries: bool


_CONDITIONS = {
    "waits": exists().where(waits.IS_DUE),
    "overdue": exists().where(recovery.IS_OVERDUE),
    "lapsed_workers": exists().where(~workers.IS_ALIVE),
    "undelivered": exists().where(recovery.IS_UNDELIVERED),
    "ready": claims.ANY_READY,
    "schedules": exists().where(schedules.IS_DUE),
    "deliveries": exists().where(deliveries.IS_DUE),
}
_AGENDA = Query(select(*(condition.label(name) for name, condition in _CONDITIONS.items())))


def agenda(tx: Transaction) -> Agenda:
    row = tx.rows(_AGENDA)[0]
    return Agenda(**{name: bool(row[name]) for name in _CONDITIONS})
