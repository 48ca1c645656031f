"""The Celery tasks. Each only turns its message into a call on the engine."""

from collections.abc import Mapping
from typing import Any

from flue_workers.coordination.tasks import ATTEMPT, DRIVE
from flue_workers.engine.attempt import attempt
from flue_workers.engine.drive import drive
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger.rows import Claim
from flue_workers.pool.asyncio_pool.app import AsyncioCelery


def add_tasks(celery: AsyncioCelery) -> None:
    celery.add_task(DRIVE, run_drive, control=True)
    celery.add_task(ATTEMPT, run_attempt)


async def run_drive(runtime: Runtime) -> None:
    await drive(runtime)


async def run_attempt(runtime: Runtime, *, submission: str, instance: str, fence: int, **_: object) -> str:
    return await attempt(runtime, Claim(submission=submission, instance=instance, fence=fence))


def claim_of(task: str, kwargs: Mapping[str, Any]) -> Claim | None:
    """The claim that a message carries, if it is a well-formed attempt."""
    if task != ATTEMPT or not kwargs.keys() >= {"submission", "instance", "fence"}:
        return None
    return Claim(submission=kwargs["submission"], instance=kwargs["instance"], fence=kwargs["fence"])
