"""Celery beat's scheduler: it ensures a drive every second, as the backstop for every lost wake-up."""

import asyncio
from typing import Any

from celery.beat import Scheduler

from flue_workers.coordination.link import RedisLink
from flue_workers.coordination.tasks import Tasks

TICK_SECONDS = 1.0


class DriveScheduler(Scheduler):
    """Keeps no schedule. Celery's entries compare wall-clock times, and stall when the clock is set back."""

    def __init__(self, app: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(app, *args, **kwargs)
        self._link = RedisLink(app.settings.store_urls()[1], app.settings.redis_prefix)
        self._tasks = Tasks(self._link)
        # Beat is blocking code, so this loop runs only during a tick.
        self._loop = asyncio.Runner()

    def setup_schedule(self) -> None:
        pass

    def tick(self, *args: Any, **kwargs: Any) -> float:
        self._loop.run(self._ensure_drive())
        return TICK_SECONDS

    def close(self) -> None:
        with self._loop:
            self._loop.run(self._link.close())

    async def _ensure_drive(self) -> None:
        self._tasks.ensure_drive()
        await self._tasks.flush()
