"""The Celery tasks. Each only turns its message into a call on the engine."""

from collections.abc import Mapping
from typing import Any

from flue_workers.coordination.tasks import ATTEMPT, DELIVER, DRIVE
from flue_workers.engine.attempt.attempt import attempt
from flue_workers.engine.dispatch.drive import drive
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger.cluster.deliveries import Try
from flue_workers.ledger.rows import Claim
from flue_workers.pool.asyncio_pool.app import AsyncioCelery
from flue_workers.pool.asyncio_pool.job import Ending

# The cause stays out, since it may quote a conversation and task events carry only ids.
_ATTEMPT_ENDINGS = {
    "failed": Ending("FAILURE", "SubmissionFailed('The console shows the cause.')"),
    "superseded": Ending("FAILURE", "Superseded('The attempt lost its claim.')"),
    "aborted": Ending("REVOKED", "aborted"),
}


def add_tasks(celery: AsyncioCelery) -> None:
    celery.add_task(DRIVE, run_drive, control=True)
    celery.add_task(ATTEMPT, run_attempt, endings=_ATTEMPT_ENDINGS)
    # Beside the drive: it runs no user code, and must not take the slots that the ledger counts on.
    celery.add_task(DELIVER, run_delivery, control=True)


async def run_drive(runtime: Runtime) -> None:
    await drive(runtime)


async def run_attempt(runtime: Runtime, **kwargs: Any) -> str:
    claim = claim_of(ATTEMPT, kwargs)
    if claim is None:
        raise TypeError("An attempt's task must carry a claim.")
    return await attempt(runtime, claim)


async def run_delivery(runtime: Runtime, *, delivery: str, number: int, **_: object) -> None:
    await runtime.deliverer.deliver(Try(delivery, number))


def claim_of(task: str, kwargs: Mapping[str, Any]) -> Claim | None:
    """The claim that a message carries, if it is a well-formed attempt."""
    if task != ATTEMPT or not kwargs.keys() >= {"submission", "instance", "fence"}:
        return None
    return Claim(kwargs["submission"], kwargs["instance"], kwargs["fence"], kwargs.get("kind", "message"))
