"""Wait for a condition. The timeout only bounds a failure, so it is generous."""

import asyncio
import inspect
import time

PATIENCE = 60
INTERVAL, LONGEST_INTERVAL = 0.02, 0.1


def until(predicate, what=None, *, timeout=PATIENCE):
    """Return the first truthy result of `predicate()`."""
    began = time.monotonic()
    while not (result := predicate()):
        time.sleep(_pause(began, timeout, what or predicate, result))
    return result


async def async_until(predicate, what=None, *, timeout=PATIENCE):
    """`until` for coroutines. The predicate may be plain or async."""
    began = time.monotonic()
    while True:
        result = predicate()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        await asyncio.sleep(_pause(began, timeout, what or predicate, result))


def _pause(began, timeout, what, result):
    """A long wait looks less often, since each look takes CPU from the processes that it waits for."""
    if (waited := time.monotonic() - began) > timeout:
        raise AssertionError(f"Gave up waiting for {what}; the last result was {result!r}.")
    return min(max(INTERVAL, waited / 5), LONGEST_INTERVAL)
