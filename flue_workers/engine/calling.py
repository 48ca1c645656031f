"""Calls the user's functions, whether or not they are coroutines."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any


async def call(function: Callable[..., Any], *args: Any) -> Any:
    """A plain function runs in a thread, so that it cannot hold up the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args)
    return await resolved(await asyncio.to_thread(function, *args))


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
