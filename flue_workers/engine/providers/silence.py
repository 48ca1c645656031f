"""Notices a model that has gone quiet."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class ModelStalled(Exception):
    pass


class SilenceWatch:
    """Hearing a token only notes the time. One timer per `limit` does the rest."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._loop = asyncio.get_running_loop()
        self._heard_at: float | None = None

    def heard(self) -> None:
        self._heard_at = self._loop.time()

    def pause(self) -> None:
        self._heard_at = None

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            left = self._limit - (0 if self._heard_at is None else self._loop.time() - self._heard_at)
            if left > 0:
                timer = self._loop.call_later(left, check)
            else:
                timeout.reschedule(self._loop.time())

        self.pause()
        timer = self._loop.call_later(self._limit, check)
        try:
            async with asyncio.timeout(None) as timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise ModelStalled(f"The model sent nothing for {self._limit:g} s.") from None
            raise
        finally:
            timer.cancel()
