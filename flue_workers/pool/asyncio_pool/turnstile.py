"""Starts a burst of jobs a few at a time."""

import asyncio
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
        self._waiting: list[asyncio.Event] = []
        self._admitting: asyncio.Task[None] | None = None
        self._latecomers = 0

    async def pass_through(self, *, is_express: bool = False) -> None:
        if is_express and self._admitting and self._latecomers < _LATECOMERS:
            self._latecomers += 1
            return
        self._waiting.append(admitted := asyncio.Event())
        self._admitting = self._admitting or asyncio.create_task(self._admit_groups(), context=Context())
        await admitted.wait()

    async def _admit_groups(self) -> None:
        try:
            while self._waiting:
                for admitted in self._waiting[:GROUP_SIZE]:
                    admitted.set()
                del self._waiting[:GROUP_SIZE]
                self._latecomers = 0
                for _ in range(_ITERATIONS_PER_START):
                    await asyncio.sleep(0)
        finally:
            self._admitting = None
