"""The drive: one bounded pass that does whatever the ledger says is due.

Each step handles its rows in one transaction, skips those that are locked, and checks its facts again
under its own locks. So any number of passes may overlap, and no stalled row holds up the others.
"""

import logging
import random
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from flue_workers.coordination.tasks import DELIVER, worker_queue
from flue_workers.engine.dispatch.fairness import allot
from flue_workers.engine.monitoring.metrics import DRIVE_PASSES
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.cluster import agenda, deliveries, workers
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.instances import expiry, schedules
from flue_workers.ledger.rows import WorkerRow
from flue_workers.ledger.submissions import claims, recovery
from flue_workers.ledger.waits import parking

log = logging.getLogger(__name__)

T = TypeVar("T")
#: Handles the rows that it can lock and that are still due, and returns how many those were.
Step = Callable[[Transaction, list[T]], int]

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
    runtime.search_indexer.index_if_due()
    await runtime.crons.fire_due()
    due = await runtime.read(agenda.agenda)
    if not any(due):
        return
    pool = await runtime.read(workers.all_workers)
    # Before deadlines, so that a callback whose worker died long ago runs again instead of timing out.
    handled = await _recover_from_lost_workers(runtime, pool) if due.lapsed_workers else 0
    steps: dict[agenda.Topic, Step[str]] = {
        "waits": parking.review,
        "overdue": partial(recovery.settle_overdue, workers=pool),
        "postponed": parking.wake_postponed,
        "undelivered": partial(recovery.resend, workers=pool),
        "schedules": schedules.fire,
        "expired": expiry.delete_expired,
    }
    for topic, step in steps.items():
        if getattr(due, topic):
            handled += await _run_step(runtime, step, await runtime.read(agenda.due, topic, _STEP_LIMIT))
    if due.ready or handled:
        await runtime.write(_claim_ready, runtime, pool)
    if due.deliveries:
        await _send_webhooks(runtime, pool)


async def _run_step(runtime: Runtime, step: Step[T], rows: list[T]) -> int:
    try:
        handled = await runtime.write(step, rows) if rows else 0
    except LedgerUnavailable:
        raise
    except Exception:
        if len(rows) == 1:
            log.exception("The drive could not handle %s.", rows[0])
            return 0
        # Halving finds the row that breaks the step, and lets all the others through.
        middle = len(rows) // 2
        handled = await _run_step(runtime, step, rows[:middle]) + await _run_step(
            runtime, step, rows[middle:]
        )
    if handled and len(rows) == _STEP_LIMIT:
        runtime.tasks.ensure_drive()
    return handled


async def _recover_from_lost_workers(runtime: Runtime, pool: list[WorkerRow]) -> int:
    """An attempt is lost only if its lock has lapsed too, so neither store's restart interrupts anyone."""
    released = 0
    for worker in (each for each in pool if not each.alive):
        held = await runtime.read(recovery.held_by, worker.id)
        locked = await runtime.locks.held([(claim.submission, claim.fence) for claim in held])
        lost = [claim for claim, is_locked in zip(held, locked, strict=True) if not is_locked]
        for start in range(0, len(lost), _STEP_LIMIT):
            step = partial(recovery.release_many, cause="worker_lost")
            released += await _run_step(runtime, step, lost[start : start + _STEP_LIMIT])
        if not held and await runtime.write_statement(workers.forget, worker.id, _FORGET_WORKER_AFTER):
            runtime.tasks.drop_queue(worker_queue(worker.id))
    return released


def _claim_ready(tx: Transaction, runtime: Runtime, pool: list[WorkerRow]) -> None:
    if not claims.lock_claiming(tx):
        return
    allotted = allot(
        claims.backlogs(tx),
        claims.loads(tx),
        pool,
        agent_caps={name: agent.concurrency for name, agent in runtime.app.agents.items()},
        tenant_cap=runtime.settings.tenant_concurrency,
        most=_STEP_LIMIT,
    )
    if claims.claim_oldest(tx, allotted) == _STEP_LIMIT:
        tx.effects.append(DriveDue())


async def _send_webhooks(runtime: Runtime, pool: list[WorkerRow]) -> None:
    """Each try is a task of its own, so no endpoint can hold up the drive."""
    if not (able := [worker.id for worker in pool if worker.takes_work]):
        return
    lease = runtime.webhooks.lease
    limits = (lease, lease + runtime.settings.hard_limit_grace)
    tries = await runtime.write(deliveries.claim, _STEP_LIMIT, lease)
    for held in tries:
        queue = worker_queue(random.choice(able))
        runtime.tasks.send(DELIVER, f"{held.delivery}.{held.number}", queue, held._asdict(), limits)
    if len(tries) == _STEP_LIMIT:
        runtime.tasks.ensure_drive()
