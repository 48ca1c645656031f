"""Loops that must outlive any error."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from flue_workers import background
from flue_workers.errors import LedgerUnavailable

log = logging.getLogger(__name__)


class Periodic:
    """Runs `step` every `interval` seconds, and sooner when woken. An idle one has no timer."""

    def __init__(
        self, step: Callable[[], Awaitable[None]], interval: float, needed: Callable[[], object]
    ) -> None:
        self._step = step
        self._interval = interval
        self._needed = needed
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def ensure(self) -> None:
        """Keep running for as long as `needed()` is true."""
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    def wake(self) -> None:
        self._woken.set()
        self.ensure()

    async def close(self) -> None:
        await background.stop(self._task)

    async def _run(self) -> None:
        while self._needed():
            timer = asyncio.get_running_loop().call_later(self._interval, self._woken.set)
            await self._woken.wait()
            timer.cancel()
            self._woken.clear()
            try:
                await self._step()
            except LedgerUnavailable as error:
                log.debug("%s", error)
            except Exception:
                log.exception("A background check failed.")
