"""Lets a burst of runs start in small parties."""

import asyncio
from contextvars import Context

from flue_workers.engine.lull import lull

_PARTY = 16
_PATIENCE = 0.2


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
                await lull(_PATIENCE)
                for turn in self._line[:_PARTY]:
                    turn.set()
                del self._line[:_PARTY]
        finally:
            self._turning = None
