"""Giving ready submissions to workers that have a free slot."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, func, select

from flue_workers.ledger.cluster.workers import IS_ALIVE
from flue_workers.ledger.db.query import NOW, Query, bound, constant
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import AttemptDue
from flue_workers.ledger.rows import InstanceRow, Kind, SubmissionRow
from flue_workers.ledger.schema import submissions as table
from flue_workers.ledger.schema import tenant_turns, workers
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.submissions.submissions import IS_READY, IS_RUNNING, WITH_INSTANCE

RESEND_AFTER = 1.0
_CLAIM_LOCK = 0x666C7566


class Backlog(NamedTuple):
    """One tenant's ready submissions of one kind to one agent."""

    tenant: str
    agent: str
    kind: Kind
    size: int
    oldest_at: float
    #: When the drive last gave this tenant a slot.
    served_at: float


class Load(NamedTuple):
    worker_id: str
    tenant: str
    agent: str
    kind: Kind
    running: int


_ready = table.alias("ready")
ANY_READY = exists().where(_ready.c.status == constant("ready"))
# A worker's agents are a JSON list, and an agent's name holds no quote.
_READY_FOR_WORKER = ANY_READY.where(workers.c.agents.like(constant('%"') + _ready.c.agent + constant('"%')))
_RUNNING_ON_WORKER = select(func.count()).where(table.c.worker_id == workers.c.id, IS_RUNNING)
_OPEN_WORKERS = Query(
    lambda flavour: select(
        workers.c.id, workers.c.slots, _RUNNING_ON_WORKER.scalar_subquery().label("running")
    ).where(flavour.among(workers.c.id, "ids"), IS_ALIVE, ~workers.c.draining, ~_READY_FOR_WORKER)
)
_LOCK_CLAIMING = Query(select(func.pg_try_advisory_xact_lock(_CLAIM_LOCK).label("is_ours")))
_SERVED_AT = select(tenant_turns.c.served_at).where(tenant_turns.c.tenant == table.c.tenant).scalar_subquery()
_BACKLOG = (table.c.tenant, table.c.agent, table.c.kind)
_BACKLOGS = Query(
    select(*_BACKLOG, func.count().label("size"), func.min(table.c.ready_at).label("oldest_at"))
    .add_columns(func.coalesce(_SERVED_AT, 0).label("served_at"))
    .where(IS_READY)
    .group_by(*_BACKLOG)
)
_LOADS = Query(
    select(table.c.worker_id, *_BACKLOG, func.count().label("running"))
    .where(IS_RUNNING)
    .group_by(table.c.worker_id, *_BACKLOG)
)
_LOCK_OLDEST = Query(
    submissions.skipping_locked(
        WITH_INSTANCE.where(*(column == bindparam(column.name) for column in _BACKLOG), IS_READY)
        .order_by(table.c.ready_at)
        .limit(bindparam("most"))
    )
)
_SERVED = Query(
    lambda flavour: (
        flavour.insert(tenant_turns)
        .values(**bound("tenant"), served_at=NOW)
        .on_conflict_do_update(index_elements=["tenant"], set_={"served_at": NOW})
    )
)


class FreeSlots:
    """Where admission may put a claim at once: on workers for which no older work is waiting.

    Admissions that race may overfill a worker by a few claims, which then wait inside it.
    """

    def __init__(self, tx: Transaction, worker_ids: Iterable[str]) -> None:
        ids = list(set(worker_ids))
        rows = tx.rows(_OPEN_WORKERS, ids=ids) if ids else []
        self._slots = {row["id"]: row["slots"] for row in rows}
        self._running = {row["id"]: row["running"] for row in rows}

    def take(self, candidates: Sequence[str]) -> str | None:
        """The least busy candidate that has a free slot."""
        free = [each for each in candidates if self._running.get(each, 0) < self._slots.get(each, 0)]
        chosen = min(free, key=lambda each: self._running[each] / self._slots[each], default=None)
        if chosen is not None:
            self._running[chosen] += 1
        return chosen


def claimed_by(tx: Transaction, submission: SubmissionRow, worker_id: str) -> dict[str, Any]:
    """The changes to a ready submission that give it to a worker."""
    return {
        "status": "running",
        "fence": submission.fence + 1,
        "worker_id": worker_id,
        "resend_at": tx.now + RESEND_AFTER,
        # A callback's clock runs only while a worker has it, so that a backlog cannot make it time out.
        "deadline": submission.deadline or tx.now + (submission.time_left or submission.timeout),
        "time_left": None,
    }


def unclaimed(submission: SubmissionRow) -> dict[str, Any]:
    """The changes to a submission that end its claim, if it has one."""
    return {"fence": submission.fence + 1, "worker_id": None, "resend_at": None, "attempt_id": None}


def send(tx: Transaction, instance: InstanceRow, submission: SubmissionRow) -> None:
    """Have the claim's task sent to its worker, once this transaction has committed."""
    assert submission.worker_id is not None and submission.deadline is not None
    time_left = submission.deadline - tx.now
    tx.effects.append(
        AttemptDue(submission.claim, submission.worker_id, instance.path, time_left, bool(submission.isolate))
    )


def lock_claiming(tx: Transaction) -> bool:
    """Keep other drives from claiming until the commit, so that caps are exact. False if one is at it."""
    return not tx.flavour.is_postgresql or tx.rows(_LOCK_CLAIMING)[0]["is_ours"]


def backlogs(tx: Transaction) -> list[Backlog]:
    return [Backlog(*[row[name] for name in Backlog._fields]) for row in tx.rows(_BACKLOGS)]


def loads(tx: Transaction) -> list[Load]:
    return [Load(*[row[name] for name in Load._fields]) for row in tx.rows(_LOADS)]


def claim_oldest(tx: Transaction, allotted: Mapping[Backlog, list[str]]) -> int:
    """Give one of each backlog's oldest submissions to each of its workers. Returns how many it gave."""
    pairs = [
        pair
        for backlog, worker_ids in allotted.items()
        for pair in zip(
            tx.rows(_LOCK_OLDEST, **backlog._asdict(), most=len(worker_ids)), worker_ids, strict=False
        )
    ]
    for row, worker_id in pairs:
        instance, submission = submissions.locked_row(tx, row)
        submissions.save(tx, submission, **claimed_by(tx, submission, worker_id))
        send(tx, instance, submission)
    for tenant in {backlog.tenant for backlog in allotted}:
        tx.change(tenant_turns, _SERVED, tenant=tenant)
    return len(pairs)
