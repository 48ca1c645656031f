"""Limits the rate of a socket's frames by reading them more slowly, which loses none."""

import asyncio
import time


class Throttle:
    """Allows a burst of one second's worth."""

    def __init__(self, per_second: int) -> None:
        self._gap = 1 / per_second
        self._next_at = 0.0

    async def wait(self) -> None:
        now = time.monotonic()
        self._next_at = max(self._next_at, now - 1) + self._gap
        await asyncio.sleep(max(0, self._next_at - now))
