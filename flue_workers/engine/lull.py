"""Lets work gather while a process is busy, and holds nothing up while it is not."""

import asyncio
import time

#: A turn of the event loop that is this short ran nothing of weight.
_EMPTY_TURN = 0.00004


async def lull(patience: float) -> None:
    """Return once the event loop has nothing else to do, or else after `patience` seconds."""
    began = now = time.perf_counter()
    while now < began + patience:
        before = now
        await asyncio.sleep(0)
        if (now := time.perf_counter()) - before < _EMPTY_TURN:
            return
