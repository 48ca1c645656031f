"""Lets a burst of runs start in small parties."""

import asyncio
import time
from contextvars import Context

_PARTY = 16
#: About as many turns of the event loop as a start takes.
_PATIENCE = 100
#: A turn that is this short ran nothing of weight.
_EMPTY_TURN = 0.00004


class Turnstile:
    """Runs that start together stay in step, and so find each other's code in the processor's caches.

    That nearly halves their cost. If a whole burst went at once, though, all would start late, and the
    streams that are already open would stutter.
    """

    def __init__(self) -> None:
        self._line: list[asyncio.Event] = []
        self._turning: asyncio.Task[None] | None = None

    async def pass_through(self) -> None:
        self._line.append(turn := asyncio.Event())
        self._turning = self._turning or asyncio.create_task(self._turn(), context=Context())
        await turn.wait()

    async def _turn(self) -> None:
        try:
            while self._line:
                await _lull()
                for turn in self._line[:_PARTY]:
                    turn.set()
                del self._line[:_PARTY]
        finally:
            self._turning = None


async def _lull() -> None:
    """Wait until the event loop has nothing else to do, or the last party has had its time."""
    for _ in range(_PATIENCE):
        before = time.perf_counter()
        await asyncio.sleep(0)
        if time.perf_counter() - before < _EMPTY_TURN:
            return
