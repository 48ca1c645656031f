"""Gives parallel waits their stored answers in the order in which those came."""

import asyncio
import heapq
from contextvars import Context
from itertools import count

#: Enough iterations of the event loop for `asyncio.wait` and the like to report one task's end.
_ITERATIONS_PER_TURN = 10


class EndOrder:
    """A replay has every answer at once. Without this, a race between waits could get another winner."""

    def __init__(self) -> None:
        self._queue: list[tuple[float, int, asyncio.Event]] = []
        self._arrivals = count()
        self._releasing: asyncio.Task[None] | None = None

    async def take_turn(self, ended_at: float) -> None:
        heapq.heappush(self._queue, (ended_at, next(self._arrivals), turn := asyncio.Event()))
        if self._releasing is None or self._releasing.done():
            self._releasing = asyncio.create_task(self._release(), context=Context())
        await turn.wait()

    async def _release(self) -> None:
        while self._queue:
            for _ in range(_ITERATIONS_PER_TURN):
                await asyncio.sleep(0)
            heapq.heappop(self._queue)[-1].set()
