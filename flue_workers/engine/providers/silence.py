"""Notices a model that has gone quiet."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic_ai.exceptions import ModelAPIError


class ModelStalled(ModelAPIError):
    """A `ModelAPIError`, so that a fallback moves on to its next model."""


class SilenceWatch:
    """Hearing something only notes the time. One timer per `limit` does the rest."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._loop = asyncio.get_running_loop()
        self._heard_at: float | None = None
        self._timeouts: list[asyncio.Timeout] = []
        self._timer: asyncio.TimerHandle | None = None

    def heard(self) -> None:
        self._heard_at = self._loop.time()

    def pause(self) -> None:
        self._heard_at = None

    @asynccontextmanager
    async def watching(self, model_name: str = "") -> AsyncIterator[None]:
        """A stall ends the innermost of these blocks, with `ModelStalled`."""
        timeout = asyncio.timeout(None)
        self._timeouts.append(timeout)
        self._timer = self._timer or self._loop.call_later(self._limit, self._check)
        try:
            async with timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise ModelStalled(model_name, f"The model sent nothing for {self._limit:g} s.") from None
            raise
        finally:
            self._timeouts.remove(timeout)
            if not self._timeouts and self._timer is not None:
                self._timer.cancel()
                self._timer = None

    def _check(self) -> None:
        left = self._limit - (0 if self._heard_at is None else self._loop.time() - self._heard_at)
        if left <= 0:
            self.pause()
            if not self._timeouts[-1].expired():
                self._timeouts[-1].reschedule(self._loop.time())
        self._timer = self._loop.call_later(left if left > 0 else self._limit, self._check)
