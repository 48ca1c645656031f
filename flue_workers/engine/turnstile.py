"""Lets a burst of runs start a few at a time."""

import asyncio
from collections.abc import Callable

_AT_ONCE = 3
#: A start that takes longer is waiting for something, not computing, and must not hold up the rest.
_LONGEST_TURN = 0.02


class Turnstile:
    """Starting is all computation. Interleaved, all starts would finish late, and open streams stutter."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def enter(self) -> Callable[[], None]:
        """Returns the function that ends the turn early."""

        has_left = False

        def leave() -> None:
            nonlocal has_left
            if not has_left:
                has_left = True
                timer.cancel()
                self._turns.release()

        await self._turns.acquire()
        timer = asyncio.get_running_loop().call_later(_LONGEST_TURN, leave)
        return leave
