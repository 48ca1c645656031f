"""Ending a background task."""

import asyncio
from typing import Any


async def stop(task: asyncio.Task[Any] | None) -> None:
    """Cancel it, if there is one, and wait until it has ended. Whatever it raises is not raised here."""
    if task is not None:
        task.cancel()
        await asyncio.wait([task])
