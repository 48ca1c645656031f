"""Giving ready submissions to workers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select

from flue_workers.ledger.db.query import NOW, Query, bound
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import AttemptDue
from flue_workers.ledger.rows import InstanceRow, Kind, SubmissionRow
from flue_workers.ledger.schema import submissions as table
from flue_workers.ledger.schema import tenant_turns
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.submissions.capacity import STARTING
from flue_workers.ledger.submissions.submissions import IS_READY, IS_RUNNING, WITH_INSTANCE, Locked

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
    starting: int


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
    select(table.c.worker_id, *_BACKLOG, func.count().label("running"), STARTING.label("starting"))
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
        AttemptDue(
            submission.claim,
            submission.worker_id,
            instance.tenant,
            instance.path,
            time_left,
            bool(submission.isolate),
        )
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
    pairs = []
    for backlog, worker_ids in allotted.items():
        rows = tx.rows(_LOCK_OLDEST, **backlog._asdict(), most=len(worker_ids))
        pairs += _paired([submissions.locked_row(tx, row) for row in rows], worker_ids)
    for (instance, submission), worker_id in pairs:
        submissions.save(tx, submission, **claimed_by(tx, submission, worker_id))
        send(tx, instance, submission)
    for tenant in {backlog.tenant for backlog in allotted}:
        tx.change(tenant_turns, _SERVED, tenant=tenant)
    return len(pairs)


def _paired(oldest: list[Locked], worker_ids: list[str]) -> list[tuple[Locked, str]]:
    """Each with the worker that ran its conversation's last reply, as far as the allotment allows."""
    left, chosen = list(worker_ids), {}
    for instance, submission in oldest:
        if instance.last_worker is not None and instance.last_worker in left:
            left.remove(instance.last_worker)
            chosen[submission.id] = instance.last_worker
    return [(each, chosen.get(each.submission.id) or left.pop(0)) for each in oldest]
