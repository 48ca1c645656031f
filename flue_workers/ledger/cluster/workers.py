"""The workers' heartbeats."""

from sqlalchemy import bindparam, exists, select, true

from flue_workers.conversation.encoding import dumps, loads
from flue_workers.ledger.db.query import NOW, Query, bound
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import WorkerRow
from flue_workers.ledger.schema import submissions, workers
from flue_workers.ledger.submissions.submissions import IS_RUNNING

IS_ALIVE = workers.c.alive_until > NOW

_RENEWED = {"draining": bindparam("draining"), "alive_until": NOW + bindparam("lease")}
_HEARTBEAT = Query(
    lambda flavour: (
        flavour.insert(workers)
        .values(**bound("id", "name", "slots", "processes", "agents"), started_at=NOW, **_RENEWED)
        .on_conflict_do_update(index_elements=["id"], set_=_RENEWED)
    )
)
_ALL = Query(select(workers, IS_ALIVE.label("alive")).order_by(workers.c.id))
_THE_WORKER = workers.update().where(workers.c.id == bindparam("worker"))
_SUSPECT = Query(_THE_WORKER.values(draining=true()).returning(workers.c.alive_until))
_END_LEASE = Query(
    _THE_WORKER.where(workers.c.alive_until == bindparam("unrenewed"))
    .values(alive_until=NOW)
    .returning(workers.c.id)
)
_FORGET = Query(
    workers.delete()
    .where(workers.c.id == bindparam("id"), workers.c.alive_until < NOW - bindparam("silence"))
    .where(~exists().where(submissions.c.worker_id == workers.c.id, IS_RUNNING))
    .returning(workers.c.id)
)


def heartbeat(
    tx: Transaction,
    worker_id: str,
    *,
    name: str,
    slots: int,
    agents: list[str],
    draining: bool,
    lease: float,
    processes: int = 1,
) -> None:
    tx.rows(
        _HEARTBEAT,
        id=worker_id,
        name=name,
        slots=slots,
        processes=processes,
        agents=dumps(agents),
        draining=draining,
        lease=lease,
    )


def all_workers(tx: Transaction) -> list[WorkerRow]:
    return [
        WorkerRow(
            id=row["id"],
            name=row["name"],
            slots=row["slots"],
            processes=row["processes"],
            agents=frozenset(loads(row["agents"])),
            draining=bool(row["draining"]),
            started_at=row["started_at"],
            alive=bool(row["alive"]),
        )
        for row in tx.rows(_ALL)
    ]


def suspect(tx: Transaction, worker_id: str) -> float | None:
    """Give it no work until its next heartbeat. Returns when its lease ends, or None if it has left."""
    row = tx.row(_SUSPECT, worker=worker_id)
    return row["alive_until"] if row else None


def end_lease(tx: Transaction, worker_id: str, alive_until: float) -> bool:
    """End its lease now, unless a heartbeat has moved it on from `alive_until`."""
    return tx.row(_END_LEASE, worker=worker_id, unrenewed=alive_until) is not None


def remove(tx: Transaction, worker_id: str) -> None:
    tx.delete(workers, worker_id)


def forget(tx: Transaction, worker_id: str, silence: float) -> bool:
    """Remove a worker that holds no claim and has been silent for that long."""
    return tx.row(_FORGET, id=worker_id, silence=silence) is not None
