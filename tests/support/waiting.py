"""Wait for a condition. The timeout only bounds a failure, so it is generous."""

import asyncio
import inspect
import time

PATIENCE = 60
INTERVAL = 0.02


def until(predicate, what=None, *, timeout=PATIENCE):
    """Return the first truthy result of `predicate()`."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        _check(deadline, what or predicate, result)
        time.sleep(INTERVAL)
    return result


async def async_until(predicate, what=None, *, timeout=PATIENCE):
    """`until` for coroutines. The predicate may be plain or async."""
    deadline = time.monotonic() + timeout
    while True:
        result = predicate()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        _check(deadline, what or predicate, result)
        await asyncio.sleep(INTERVAL)


def _check(deadline, what, result):
    if time.monotonic() > deadline:
        raise AssertionError(f"Gave up waiting for {what}; the last result was {result!r}.")
