"""Giving ready submissions to workers that have a free slot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, func, select

from flue_workers.ledger.cluster.workers import IS_ALIVE
from flue_workers.ledger.db.transaction import NOW, Query, Transaction, bound
from flue_workers.ledger.effects import AttemptDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.schema import submissions as table
from flue_workers.ledger.schema import tenant_turns, workers
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.submissions.submissions import IS_READY, IS_RUNNING

RESEND_AFTER = 1.0
_CLAIM_LOCK = 0x666C7566


class Backlog(NamedTuple):
    """One tenant's ready submissions to one agent."""

    tenant: str
    agent: str
    size: int
    oldest_at: float
    #: When the drive last gave this tenant a slot.
    served_at: float


class Load(NamedTuple):
    worker_id: str
    tenant: str
    agent: str
    running: int


ANY_READY = exists().where(IS_READY)

_RUNNING_ON_WORKER = (
    select(func.count()).where(table.c.worker_id == workers.c.id, IS_RUNNING).scalar_subquery()
)
_FREE_WORKER = Query(
    lambda flavour: (
        select(workers.c.id)
        .where(flavour.among(workers.c.id, "ids"), IS_ALIVE, ~workers.c.draining, ~ANY_READY)
        .where(workers.c.slots > _RUNNING_ON_WORKER)
        .order_by(_RUNNING_ON_WORKER * 1.0 / workers.c.slots, func.random())
    )
)
_TAKE_TURN = Query(select(func.pg_advisory_xact_lock(_CLAIM_LOCK)))
_SERVED_AT = select(tenant_turns.c.served_at).where(tenant_turns.c.tenant == table.c.tenant).scalar_subquery()
_BACKLOGS = Query(
    select(
        table.c.tenant,
        table.c.agent,
        func.count().label("size"),
        func.min(table.c.ready_at).label("oldest_at"),
    )
    .add_columns(_SERVED_AT.label("served_at"))
    .where(IS_READY)
    .group_by(table.c.tenant, table.c.agent)
)
_LOADS = Query(
    select(table.c.worker_id, table.c.tenant, table.c.agent, func.count().label("running"))
    .where(IS_RUNNING)
    .group_by(table.c.worker_id, table.c.tenant, table.c.agent)
)
_OLDEST = Query(
    select(table.c.id, table.c.instance_uid)
    .where(table.c.tenant == bindparam("tenant"), table.c.agent == bindparam("agent"), IS_READY)
    .order_by(table.c.ready_at)
    .limit(bindparam("most"))
)
_SERVED = Query(
    lambda flavour: (
        flavour.insert(tenant_turns)
        .values(**bound("tenant"), served_at=NOW)
        .on_conflict_do_update(index_elements=["tenant"], set_={"served_at": NOW})
    )
)


def free_worker(tx: Transaction, candidates: Sequence[str]) -> str | None:
    """The least busy candidate with a free slot, unless older work is already waiting for one.

    Admissions that race may overfill a worker by a few claims, which then wait inside it.
    """
    row = tx.row(_FREE_WORKER, ids=list(candidates)) if candidates else None
    return None if row is None else row["id"]


def claimed_by(tx: Transaction, worker_id: str) -> dict[str, Any]:
    return {"status": "running", "worker_id": worker_id, "resend_at": tx.now + RESEND_AFTER}


def send(tx: Transaction, instance: InstanceRow, submission: SubmissionRow) -> None:
    assert submission.worker_id is not None and submission.deadline is not None
    claim = Claim(submission.id, instance.uid, instance.fence)
    time_left = submission.deadline - tx.now
    tx.effects.append(
        AttemptDue(claim, submission.worker_id, instance.path, time_left, bool(submission.isolate))
    )


def take_turn(tx: Transaction) -> None:
    """Keep other drives from claiming until this transaction ends, so that caps are exact."""
    if tx.flavour.is_postgresql:
        tx.rows(_TAKE_TURN)


def backlogs(tx: Transaction) -> list[Backlog]:
    return [
        Backlog(row["tenant"], row["agent"], row["size"], row["oldest_at"], row["served_at"] or 0)
        for row in tx.rows(_BACKLOGS)
    ]


def loads(tx: Transaction) -> list[Load]:
    return [Load(row["worker_id"], row["tenant"], row["agent"], row["running"]) for row in tx.rows(_LOADS)]


def claim_oldest(tx: Transaction, backlog: Backlog, worker_ids: list[str]) -> None:
    """Give one of the backlog's oldest submissions to each of `worker_ids`."""
    oldest = tx.rows(_OLDEST, tenant=backlog.tenant, agent=backlog.agent, most=len(worker_ids))
    # Waiting here would hold up every tenant. One that is passed over is claimed by the next pass.
    held = instances.try_lock(tx, [row["instance_uid"] for row in oldest])
    heads = submissions.get_many(tx, [row["id"] for row in oldest])
    for row, worker_id in zip(oldest, worker_ids, strict=False):
        instance, head = held.get(row["instance_uid"]), heads.get(row["id"])
        if instance and head and head.status == "ready":
            instances.save(tx, instance, fence=instance.fence + 1)
            submissions.save(tx, head, **claimed_by(tx, worker_id))
            send(tx, instance, head)
    tx.rows(_SERVED, tenant=backlog.tenant)
