"""Kills children that cannot or will not leave.

It judges by counting its own ticks. A worker that was frozen and thawed has missed one tick, however
long it was away, so its healthy children get the time to answer.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection

from flue_workers.pool.asyncio_pool.child import Child
from flue_workers.pool.asyncio_pool.wire import Order

log = logging.getLogger(__name__)


async def watch(children: Collection[Child], blocked_limit: float, on_tick: Callable[[float], None]) -> None:
    """`on_tick` is given a moment such that all that the children said before it has been read."""
    while True:
        last_tick = time.monotonic()
        await asyncio.sleep(1)
        for child in children:
            if not child.killed:
                _check(child, blocked_limit)
        on_tick(last_tick)


def _check(child: Child, blocked_limit: float) -> None:
    child.seconds_left -= 1
    if child.unanswered_since is not None:
        child.silent_seconds += 1
    elif child.jobs:
        child.ask(Order.PING)

    if child.overdue and child.is_blocked:
        log.error("Killing pool process %d: its event loop is blocked past a hard time limit", child.pid)
        child.kill()
    elif child.silent_seconds >= blocked_limit:
        log.error("Killing pool process %d: its event loop was blocked for %g s", child.pid, blocked_limit)
        child.kill(blame_its_jobs=True)
    elif child.seconds_left < 0:
        log.warning("Killing pool process %d: its grace period is over", child.pid)
        child.kill()
