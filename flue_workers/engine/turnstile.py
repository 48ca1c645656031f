"""Lets a burst of runs start one after another."""

import asyncio
import time

_CLOSE_TOGETHER = 0.05
_HEAD_START = 25


class Turnstile:
    """Starting is all computation. Interleaved, all starts would finish late, and open streams stutter."""

    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._last_at = 0.0

    async def pass_through(self) -> None:
        async with self._line:
            if time.monotonic() - self._last_at < _CLOSE_TOGETHER:
                # Counted in turns of the event loop, which take no time if that run is only waiting.
                for _ in range(_HEAD_START):
                    await asyncio.sleep(0)
            self._last_at = time.monotonic()
