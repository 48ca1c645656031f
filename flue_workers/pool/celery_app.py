"""The Celery app. Everything is in its configuration, so plain `celery -A module:celery worker` works too."""

from celery.utils.sysinfo import cpu_budget  # type: ignore[attr-defined]

from flue_workers import App
from flue_workers.definition import DEFAULT_QUEUE
from flue_workers.engine.agent.preloading import preload
from flue_workers.pool.asyncio_pool.app import AsyncioCelery, import_path
from flue_workers.pool.asyncio_pool.config import PoolConfig
from flue_workers.pool.beat import DriveScheduler
from flue_workers.pool.broker import broker_configuration
from flue_workers.pool.service import Service
from flue_workers.pool.tasks import add_tasks
from flue_workers.pool.worker import FlueWorker
from flue_workers.settings import Settings


class FlueCelery(AsyncioCelery):
    def __init__(self, app: App, settings: Settings) -> None:
        service = Service(app, settings)
        self.settings = settings
        _, redis_url = settings.store_urls()
        config = PoolConfig(
            child_hooks=service.make_runtime,
            preload=lambda: preload(app),
            slots=settings.slots,
            shutdown_grace=settings.shutdown_grace,
        )
        super().__init__(
            "flue_workers",
            config,
            **broker_configuration(redis_url, settings.redis_prefix),
            task_default_queue=DEFAULT_QUEUE,
            worker_concurrency=settings.processes or cpu_budget().count,
            beat_scheduler=import_path(DriveScheduler),
        )
        self.worker_cls = self.subclass_with_self(FlueWorker, service=service)
        add_tasks(self)


def create_celery(app: App, settings: Settings | None = None) -> FlueCelery:
    """Build the Celery app for `app`. It connects to nothing, and leaves Celery's current app alone."""
    return FlueCelery(app, settings or Settings.load())
