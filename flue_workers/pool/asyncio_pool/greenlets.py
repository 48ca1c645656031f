"""Runs a coroutine inside Celery's synchronous tracer, so that its signals and error logging still apply.

The tracer waits in a greenlet. The coroutine runs in the calling asyncio task like any other.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from celery.exceptions import SoftTimeLimitExceeded
from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]


def suspend_for(awaitable: Awaitable[Any]) -> Any:
    """From inside `run_suspendable`, wait for the awaitable without blocking the loop."""
    loop_greenlet = getcurrent().parent
    if loop_greenlet is None:
        raise RuntimeError("A coroutine task runs only in the asyncio pool.")
    return loop_greenlet.switch(awaitable)


async def run_suspendable(function: Callable[..., Any], *args: object) -> Any:
    suspended = greenlet(function)
    step = suspended.switch(*args)
    while not suspended.dead:
        try:
            value = await step
        except BaseException as error:
            step = suspended.throw(_traceable(error))
        else:
            step = suspended.switch(value)
    return step


def _traceable(error: BaseException) -> Exception:
    """The tracer lets anything but an `Exception` escape unrecorded."""
    if isinstance(error, Exception):
        return error
    cancelled = isinstance(error, asyncio.CancelledError)
    replacement = SoftTimeLimitExceeded() if cancelled else RuntimeError(f"The task raised {error!r}")
    replacement.__cause__ = error
    return replacement
