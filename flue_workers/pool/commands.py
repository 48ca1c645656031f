"""The Celery processes that the command line starts. Each blocks until it is told to stop."""

import signal
import sys

from celery.beat import Service

from flue_workers import App
from flue_workers.pool.beat import DriveScheduler
from flue_workers.pool.celery_app import create_celery
from flue_workers.settings import Settings


def run_worker(app: App, settings: Settings, *, queues: list[str] | None = None) -> None:
    worker = create_celery(app, settings).Worker(queues=queues, loglevel=settings.log_level.upper())
    worker.start()
    if worker.exitcode:
        sys.exit(worker.exitcode)


def run_beat(app: App, settings: Settings) -> None:
    beat = Service(create_celery(app, settings), scheduler_cls=DriveScheduler)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    beat.start()


def run_flower(app: App, settings: Settings, flower_args: list[str]) -> None:
    create_celery(app, settings).start(["flower", *flower_args])
