"""Celery beat's scheduler: it ensures a drive every second, as the backstop for every lost wake-up."""

from typing import Any

from celery.beat import Scheduler

from flue_workers.coordination.tasks import BlockingDriveSender

TICK_SECONDS = 1.0


class DriveScheduler(Scheduler):
    """Keeps no schedule. Celery's entries compare wall-clock times, and stall when the clock is set back."""

    def __init__(self, app: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(app, *args, **kwargs)
        self._sender = BlockingDriveSender(app.settings)

    def setup_schedule(self) -> None:
        pass

    def tick(self, *args: Any, **kwargs: Any) -> float:
        self._sender.ensure()
        return TICK_SECONDS
