"""The Celery processes that the command line starts. Each blocks until it is told to stop."""

import signal
import socket
import sys
from collections.abc import Callable

from celery.beat import Service as Beat

from flue_workers.pool.asyncio_pool.child_process import ChildProcess
from flue_workers.pool.asyncio_pool.job import Lane
from flue_workers.pool.beat import DriveScheduler
from flue_workers.pool.celery_app import FlueCelery, create_celery
from flue_workers.pool.service import Service
from flue_workers.settings import Settings


def run_worker(
    service: Service,
    *,
    queues: list[str] | None = None,
    on_ready: Callable[[], None] | None = None,
    attached_child: socket.socket | None = None,
) -> None:
    """With `attached_child`, every attempt goes to the `run_attached_child` at that socket's other end."""
    celery = FlueCelery(service, attached_child)
    worker = celery.Worker(queues=queues, loglevel=service.settings.log_level.upper())
    worker.on_joined = on_ready
    worker.start()
    if worker.exitcode:
        sys.exit(worker.exitcode)


def run_attached_child(service: Service, worker: socket.socket) -> None:
    """Run a worker's attempts in this process, which that worker did not fork."""
    ChildProcess(FlueCelery(service), socket.gethostname()).run(worker, Lane.WORK)


def run_beat(target: str, settings: Settings) -> None:
    beat = Beat(create_celery(target, settings), scheduler_cls=DriveScheduler)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    beat.start()


def run_flower(target: str, settings: Settings, flower_args: list[str]) -> None:
    create_celery(target, settings).start(["flower", *flower_args])
