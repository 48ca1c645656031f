"""Kills children that cannot or will not leave.

It counts its own ticks and reads no clock. A worker that was frozen and thawed has missed one tick, however
long it was away, so its healthy children get the time to answer.
"""

import asyncio
import logging
from collections.abc import Collection

from flue_workers.pool.asyncio_pool.child import Child
from flue_workers.pool.asyncio_pool.wire import Order

log = logging.getLogger(__name__)

SILENCE_AFTER_HARD_LIMIT = 2


async def watch(children: Collection[Child], blocked_limit: float) -> None:
    while True:
        await asyncio.sleep(1)
        for child in children:
            if not child.killed:
                _check(child, blocked_limit)


def _check(child: Child, blocked_limit: float) -> None:
    child.seconds_left -= 1
    if child.unanswered_since is not None:
        child.silent_seconds += 1
    elif child.jobs:
        child.ask(Order.PING)

    if child.overdue and child.silent_seconds >= SILENCE_AFTER_HARD_LIMIT:
        log.error("Killing pool process %d: its event loop is blocked past a hard time limit", child.pid)
        child.kill()
    elif child.silent_seconds >= blocked_limit:
        log.error("Killing pool process %d: its event loop was blocked for %g s", child.pid, blocked_limit)
        child.kill(blame_its_jobs=True)
    elif child.seconds_left < 0:
        log.warning("Killing pool process %d: its grace period is over", child.pid)
        child.kill()
