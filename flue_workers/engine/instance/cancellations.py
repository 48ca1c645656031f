"""Work that a scope's code cancels, such as the loser of a race. A replay must see it lose again."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from flue_workers.engine.instance.keys import hashed, used_twice
from flue_workers.engine.workflows.activity import Activity
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.engine.workflows.waiter import Waiter
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.waits import parking


class Cancellations:
    def __init__(
        self, claim: Claim, log: StepLog, waiter: Waiter, activity: Activity, is_ending: Callable[[], bool]
    ) -> None:
        """While `is_ending`, a cancellation comes from the engine and not from the code."""
        self._claim = claim
        self._log = log
        self._waiter = waiter
        self._activity = activity
        self._is_ending = is_ending
        self._given_up: set[str] = set()

    @asynccontextmanager
    async def repeating(self, key: str, name: str) -> AsyncIterator[None]:
        """Once the code has cancelled this block, a replay does not enter it."""
        async with self.recording(key, name):
            await self.hold_if_cancelled(key)
            yield

    @asynccontextmanager
    async def recording(self, key: str, name: str) -> AsyncIterator[None]:
        marker = self._marker(key)
        if marker in self._given_up:
            raise used_twice(name)
        try:
            yield
        except asyncio.CancelledError:
            self._given_up.add(marker)
            if not (self._is_ending() or marker in self._log.steps):
                self._waiter.forget(key)
                with self._waiter.busy():
                    await self._log.once(marker, name, lambda tx: parking.cancel_step(tx, self._claim, key))
            raise

    async def hold_if_cancelled(self, key: str) -> None:
        """If the code cancelled that work in an earlier attempt, wait until it does so again."""
        if self._marker(key) in self._log.steps:
            with self._activity.waiting():
                await asyncio.Event().wait()

    def _marker(self, key: str) -> str:
        # A retry of the submission starts afresh.
        return hashed(self._claim.submission, key, "cancelled")
