"""Starts a burst of jobs a few at a time."""

import asyncio
import math
import time
from collections import deque
from contextvars import Context

GROUP_SIZE = 16
#: How many express jobs may catch up with a group that has already started.
_LATECOMERS = 4
#: Roughly how often an agent's run yields to the event loop before it has sent its first request.
_ITERATIONS_PER_START = 100


class Turnstile:
    """Runs that start together execute the same code back to back, which keeps the CPU's caches warm.

    Starting a whole burst together would make every run in it late, and each iteration of the event loop
    so long that open streams would stutter. So one group gets a head start on the next. That is counted in
    iterations of the loop, so it scales with the machine and a run that blocks on I/O holds nobody up.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[asyncio.Event, float]] = deque()
        self._admitting: asyncio.Task[None] | None = None
        self._latecomers = 0

    @property
    def is_busy(self) -> bool:
        return self._admitting is not None

    async def pass_through(self, start_by: float = math.inf, *, is_express: bool = False) -> bool:
        """False if the turn came after `start_by`, which is on the monotonic clock."""
        if is_express and self.is_busy and self._latecomers < _LATECOMERS:
            self._latecomers += 1
        else:
            self._waiting.append((admitted := asyncio.Event(), start_by))
            self._admitting = self._admitting or asyncio.create_task(self._admit_groups(), context=Context())
            await admitted.wait()
        return time.monotonic() <= start_by

    async def _admit_groups(self) -> None:
        try:
            while self._waiting:
                size = self._latecomers = 0
                while self._waiting and size < GROUP_SIZE:
                    admitted, start_by = self._waiting.popleft()
                    admitted.set()
                    size += time.monotonic() <= start_by
                for _ in range(_ITERATIONS_PER_START if size else 0):
                    await asyncio.sleep(0)
        finally:
            self._admitting = None
