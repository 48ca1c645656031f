"""The Celery tasks. Each only turns its message into a call on the engine."""

from collections.abc import Mapping
from typing import Any

from flue_workers.coordination.tasks import ATTEMPT, CALLBACK, DELIVER, DRIVE
from flue_workers.engine.attempt.attempt import attempt
from flue_workers.engine.attempt.callback import run_callback
from flue_workers.engine.dispatch.drive import drive
from flue_workers.engine.runtime import Runtime
from flue_workers.engine.webhooks.delivery import deliver
from flue_workers.ledger.cluster.deliveries import Try
from flue_workers.ledger.rows import Claim, Firing
from flue_workers.pool.asyncio_pool.app import AsyncioCelery


def add_tasks(celery: AsyncioCelery) -> None:
    celery.add_task(DRIVE, run_drive, control=True)
    celery.add_task(ATTEMPT, run_attempt)
    celery.add_task(CALLBACK, run_firing)
    # Beside the drive: it runs no user code, and must not take the slots that the ledger counts on.
    celery.add_task(DELIVER, run_delivery, control=True)


async def run_drive(runtime: Runtime) -> None:
    await drive(runtime)


async def run_attempt(runtime: Runtime, *, submission: str, instance: str, fence: int, **_: object) -> str:
    return await attempt(runtime, Claim(submission=submission, instance=instance, fence=fence))


async def run_firing(runtime: Runtime, *, schedule: str, instance: str, fence: int, **_: object) -> str:
    return await run_callback(runtime, Firing(schedule, instance, fence))


async def run_delivery(runtime: Runtime, *, delivery: str, number: int, **_: object) -> None:
    await deliver(runtime, Try(delivery, number))


def job_of(task: str, kwargs: Mapping[str, Any]) -> Claim | Firing | None:
    if task == CALLBACK and kwargs.keys() >= {"schedule", "instance", "fence"}:
        return Firing(kwargs["schedule"], kwargs["instance"], kwargs["fence"])
    return claim_of(task, kwargs)


def claim_of(task: str, kwargs: Mapping[str, Any]) -> Claim | None:
    """The claim that a message carries, if it is a well-formed attempt."""
    if task != ATTEMPT or not kwargs.keys() >= {"submission", "instance", "fence"}:
        return None
    return Claim(submission=kwargs["submission"], instance=kwargs["instance"], fence=kwargs["fence"])
