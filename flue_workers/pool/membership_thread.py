"""Runs the engine's membership in the worker's parent, and tells it what the pool observes.

It has a thread and a loop of its own, so that neither a missing broker nor a slow ledger delays the other.
"""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

import uvloop

from flue_workers.engine.dispatch.membership import Membership
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import SetupError
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions.recovery import Cause
from flue_workers.pool.asyncio_pool.job import Failure
from flue_workers.pool.asyncio_pool.pool import AsyncioPool
from flue_workers.pool.tasks import claim_of

log = logging.getLogger(__name__)

LEAVING_SECONDS = 3

CAUSES: dict[Failure, Cause] = {
    Failure.RAISED: "crashed",
    Failure.CRASHED_ALONE: "crashed",
    Failure.CRASHED_AMONG_OTHERS: "crashed_among_others",
    Failure.BYSTANDER: "bystander",
    Failure.TIMED_OUT: "timed_out",
}


class MembershipThread:
    def __init__(
        self, pool: AsyncioPool, make_runtime: Callable[[], Runtime], join: Callable[[Runtime], Membership]
    ) -> None:
        self._pool = pool
        joined: Future[Membership] = Future()
        serving = self._serve(make_runtime, join, joined)
        self._thread = threading.Thread(target=uvloop.run, args=[serving], name="membership", daemon=True)
        self._thread.start()
        self._membership = joined.result()

    def leave(self) -> None:
        self._membership.leave()
        self._thread.join(LEAVING_SECONDS)

    def set_can_start(self, can_start: bool) -> None:
        self._membership.set_can_start(can_start)

    def on_failure(self, task: str, kwargs: Mapping[str, Any], failure: Failure) -> None:
        if claim := claim_of(task, kwargs):
            self._membership.report(claim, CAUSES[failure])

    def on_revoke(self, task: str, kwargs: Mapping[str, Any]) -> None:
        if claim := claim_of(task, kwargs):
            self._membership.revoke(claim)

    def on_drain(self) -> None:
        self._membership.drain()

    def _held(self) -> list[Claim]:
        return [claim for job in self._pool.held_jobs() if (claim := claim_of(job.task, job.kwargs))]

    async def _serve(
        self,
        make_runtime: Callable[[], Runtime],
        join: Callable[[Runtime], Membership],
        joined: Future[Membership],
    ) -> None:
        try:
            runtime = make_runtime()
            membership = join(runtime)
        except Exception as error:
            joined.set_exception(error)
            return
        joined.set_result(membership)
        try:
            await runtime.start()
            await membership.run(self._held)
        except Exception as error:
            # A worker without a heartbeat would look healthy and never be given work.
            log.error("%s", error, exc_info=not isinstance(error, SetupError))
            self._pool.shut_down(1)
        finally:
            await runtime.close()
