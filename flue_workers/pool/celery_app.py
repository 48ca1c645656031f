"""The Celery app. Everything is in its configuration, so plain `celery -A module:celery worker` works too."""

import socket

from celery.utils.sysinfo import cpu_budget  # type: ignore[attr-defined]

from flue_workers import App
from flue_workers.definition import DEFAULT_QUEUE
from flue_workers.engine.runtime import Runtime
from flue_workers.pool.asyncio_pool.app import AsyncioCelery, import_path
from flue_workers.pool.asyncio_pool.config import PoolConfig
from flue_workers.pool.asyncio_pool.job import Lane
from flue_workers.pool.beat import DriveScheduler
from flue_workers.pool.broker import broker_configuration
from flue_workers.pool.lost_tasks import LostTasks
from flue_workers.pool.service import Service
from flue_workers.pool.tasks import add_tasks
from flue_workers.pool.worker import FlueWorker
from flue_workers.settings import Settings


class FlueCelery(AsyncioCelery):
    def __init__(self, service: Service, attached_child: socket.socket | None = None) -> None:
        self.settings = settings = service.settings
        self._service = service
        _, redis_url = settings.store_urls()
        config = PoolConfig(
            before_forking=service.before_forking,
            after_forking=service.after_forking,
            start_child=self._start_runtime,
            slots=settings.slots,
            shutdown_grace=settings.shutdown_grace,
            attached_child=attached_child,
        )
        super().__init__(
            "flue_workers",
            config,
            **broker_configuration(redis_url, settings.redis_prefix),
            task_default_queue=DEFAULT_QUEUE,
            worker_concurrency=settings.processes or cpu_budget().count,
            worker_max_memory_per_child=settings.max_process_bytes // 1024,
            beat_scheduler=import_path(DriveScheduler),
        )
        self.worker_cls = self.subclass_with_self(FlueWorker, service=service)
        add_tasks(self)

    async def _start_runtime(self, lane: Lane) -> Runtime:
        if lane is not Lane.CONTROL:
            return await self._service.start_attempt_runtime()
        runtime = await self._service.start_control_runtime()
        runtime.after_commit.append(LostTasks(self, runtime).after_commit)
        return runtime


def create_celery(app: App | str, settings: Settings | None = None) -> FlueCelery:
    """Build the Celery app. It connects to nothing, and leaves Celery's current app alone.

    Name the app, as in "my_agent:app", to have it imported after the worker forks.
    """
    return FlueCelery(Service(app, settings or Settings.load()))
