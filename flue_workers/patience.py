"""A time limit on a peer, which does not blame it for time that our own event loop spent blocked."""

import asyncio
from types import TracebackType

_TICKS = 4


class Patience:
    """Like `asyncio.timeout`, but counted in ticks. However long the loop is blocked, it costs one tick."""

    def __init__(self, seconds: float) -> None:
        self._tick = seconds / _TICKS
        self._timeout = asyncio.timeout(None)

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._count_down(_TICKS)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(kind, error, trace)

    def _count_down(self, ticks: int) -> None:
        if ticks:
            self._timer = asyncio.get_running_loop().call_later(self._tick, self._count_down, ticks - 1)
        else:
            self._timeout.reschedule(0)
