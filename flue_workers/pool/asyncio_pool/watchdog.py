"""Kills children that cannot or will not leave.

It judges by counting its own ticks. A worker that was frozen and thawed has missed one tick, however
long it was away, so its healthy children get the time to answer.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection

from flue_workers.pool.asyncio_pool.child_handle import ChildHandle
from flue_workers.pool.asyncio_pool.config import PoolConfig
from flue_workers.pool.asyncio_pool.messages import Command

log = logging.getLogger(__name__)


async def watch(
    children: Collection[ChildHandle], config: PoolConfig, on_tick: Callable[[float], None]
) -> None:
    """`on_tick` is given the previous tick's time. Every message sent before then has been read."""
    while True:
        last_tick = time.monotonic()
        await asyncio.sleep(1)
        for child in children:
            if not child.killed:
                _check(child, config)
        on_tick(last_tick)


def _check(child: ChildHandle, config: PoolConfig) -> None:
    child.seconds_left -= 1
    if child.unanswered_since is not None:
        child.silent_seconds += not child.attached
    elif child.jobs:
        child.ask(Command.PING)

    if child.overdue and child.is_blocked:
        log.error("Killing pool process %d: its event loop is blocked past a hard time limit", child.pid)
        child.kill()
    elif not child.ready and child.silent_seconds >= config.start_limit:
        log.error("Killing pool process %d: it did not start within %g s", child.pid, config.start_limit)
        child.kill(blame_its_jobs=True)
    elif child.ready and child.silent_seconds >= config.blocked_limit:
        log.error(
            "Killing pool process %d: its event loop was blocked for %g s", child.pid, config.blocked_limit
        )
        child.kill(blame_its_jobs=True)
    elif child.seconds_left < 0:
        log.warning("Killing pool process %d: its grace period is over", child.pid)
        child.kill()
