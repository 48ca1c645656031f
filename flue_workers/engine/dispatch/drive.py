"""The drive: one bounded pass that does whatever the ledger says is due.

Every step checks its facts again under the instance's lock, so any number of passes may overlap.
"""

import logging
import random
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from flue_workers.coordination.tasks import DELIVER, worker_queue
from flue_workers.engine.dispatch.fairness import allot
from flue_workers.engine.monitoring.metrics import DRIVE_PASSES
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.cluster import deliveries, workers
from flue_workers.ledger.cluster.agenda import agenda
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.instances import schedules
from flue_workers.ledger.rows import WorkerRow
from flue_workers.ledger.submissions import claims, recovery
from flue_workers.ledger.waits import parking, waits

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

#: The most rows that one step of one pass handles. A step that reaches it asks for another pass.
_STEP_LIMIT = 200
#: A silent worker's row is kept this long, in case only its connection was down.
_FORGET_WORKER_AFTER = 30.0


async def drive(runtime: Runtime) -> None:
    """Make a pass, and one more for as long as work arrives during the last."""
    again = await runtime.tasks.begin_drive()
    while again:
        try:
            await drive_pass(runtime)
        except LedgerUnavailable as error:
            log.warning("The drive cannot reach the ledger. %s", error)
        again = await runtime.tasks.drive_again() and not runtime.is_draining


async def drive_pass(runtime: Runtime) -> None:
    runtime.metrics.count(DRIVE_PASSES)
    runtime.retention.sweep_if_due()
    due = await runtime.read(agenda)
    if not any(due):
        return
    pool = await runtime.read(workers.all_workers)
    if due.waits:
        await _wake_answered(runtime)
    if due.overdue:
        await _settle_overdue(runtime, pool)
    if due.lapsed_workers:
        await _recover_from_lost_workers(runtime, pool)
    if due.undelivered:
        await _resend_lost_claims(runtime, pool)
    if due.ready:
        await runtime.write(_claim_ready, runtime, pool)
    if due.schedules:
        await _fire_schedules(runtime, pool)
    if due.deliveries:
        await _send_webhooks(runtime, pool)


async def _wake_answered(runtime: Runtime) -> None:
    for uid in _noting_more(runtime, await runtime.read(waits.due, _STEP_LIMIT)):
        await _apply(runtime, parking.review, uid)


async def _settle_overdue(runtime: Runtime, pool: list[WorkerRow]) -> None:
    for uid in _noting_more(runtime, await runtime.read(recovery.overdue, _STEP_LIMIT)):
        await _apply(runtime, recovery.settle_overdue, uid, pool)


async def _recover_from_lost_workers(runtime: Runtime, pool: list[WorkerRow]) -> None:
    """An attempt is lost only if its lock has lapsed too, so neither store's restart interrupts anyone."""
    for worker in (each for each in pool if not each.alive):
        held = await runtime.read(recovery.held_by, worker.id)
        locked = await runtime.locks.held([(claim.instance, claim.fence) for claim in held])
        lost = [claim for claim, is_locked in zip(held, locked, strict=True) if not is_locked]
        for claim in _noting_more(runtime, lost[:_STEP_LIMIT]):
            await _apply(runtime, recovery.release, claim, "worker_lost")
        if not held and await runtime.write_statement(workers.forget, worker.id, _FORGET_WORKER_AFTER):
            runtime.tasks.drop_queue(worker_queue(worker.id))


async def _resend_lost_claims(runtime: Runtime, pool: list[WorkerRow]) -> None:
    for uid in _noting_more(runtime, await runtime.read(recovery.undelivered, _STEP_LIMIT)):
        await _apply(runtime, recovery.resend, uid, pool)


def _claim_ready(tx: Transaction, runtime: Runtime, pool: list[WorkerRow]) -> None:
    claims.take_turn(tx)
    allotted = allot(
        claims.backlogs(tx),
        claims.loads(tx),
        pool,
        agent_caps={name: agent.concurrency for name, agent in runtime.app.agents.items()},
        tenant_cap=runtime.settings.tenant_concurrency,
        most=_STEP_LIMIT,
    )
    for backlog, worker_ids in allotted.items():
        claims.claim_oldest(tx, backlog, worker_ids)
    if sum(map(len, allotted.values())) == _STEP_LIMIT:
        tx.effects.append(DriveDue())


async def _fire_schedules(runtime: Runtime, pool: list[WorkerRow]) -> None:
    for schedule in _noting_more(runtime, await runtime.read(schedules.due, _STEP_LIMIT)):
        able = [worker.id for worker in pool if worker.takes(schedule.agent)]
        await _apply(runtime, schedules.fire, schedule, pool, random.choice(able) if able else None)


async def _send_webhooks(runtime: Runtime, pool: list[WorkerRow]) -> None:
    """Each try is a task of its own, so no endpoint can hold up the drive."""
    if not (able := [worker.id for worker in pool if worker.takes_work]):
        return
    lease = runtime.webhooks.lease
    limits = (lease, lease + runtime.settings.hard_limit_grace)
    for held in _noting_more(runtime, await runtime.write(deliveries.claim, _STEP_LIMIT, lease)):
        queue = worker_queue(random.choice(able))
        runtime.tasks.send(DELIVER, f"{held.delivery}.{held.number}", queue, held._asdict(), limits)


def _noting_more(runtime: Runtime, rows: list[T]) -> list[T]:
    if len(rows) == _STEP_LIMIT:
        runtime.tasks.ensure_drive()
    return rows


async def _apply(
    runtime: Runtime, verb: Callable[Concatenate[Transaction, P], None], *args: P.args, **kwargs: P.kwargs
) -> None:
    """One row that cannot be handled must not hold up all the others."""
    try:
        await runtime.write(verb, *args, **kwargs)
    except LedgerUnavailable:
        raise
    except Exception:
        log.exception("The drive could not run %s.", verb.__name__)
