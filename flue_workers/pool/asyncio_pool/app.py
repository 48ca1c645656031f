"""A Celery app whose tasks are coroutines. It keeps apart from any other Celery app in the process."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from celery import states
from celery.app.events import Events
from celery.backends.base import DisabledBackend
from celery.events.dispatcher import EventDispatcher
from kombu.utils.objects import cached_property

from flue_workers.pool.asyncio_pool.child_process import ChildProcess
from flue_workers.pool.asyncio_pool.config import PoolConfig
from flue_workers.pool.asyncio_pool.consumer import AsyncioConsumer
from flue_workers.pool.asyncio_pool.greenlets import suspend_for
from flue_workers.pool.asyncio_pool.job import Ending, Lane
from flue_workers.pool.asyncio_pool.library_internals import CeleryWithOwnBroker, limit_unsent_events
from flue_workers.pool.asyncio_pool.pool import AsyncioPool
from flue_workers.pool.asyncio_pool.worker import AsyncioWorker

MAX_UNSENT_EVENTS = 1000


def import_path(cls: type) -> str:
    return f"{cls.__module__}:{cls.__name__}"


class NoResults(DisabledBackend):
    def get_state(self, *args: Any, **kwargs: Any) -> str:
        """Every worker asks this on every revoke, and logs a warning if it raises."""
        return states.PENDING


class NonBlockingDispatcher(EventDispatcher):
    """Celery's own retries a heartbeat while the broker is away, and ignores a shutdown meanwhile."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        limit_unsent_events(self, MAX_UNSENT_EVENTS)

    def send(self, *args: Any, **kwargs: Any) -> Any:
        kwargs["retry"] = False
        return super().send(*args, **kwargs)


class NonBlockingEvents(Events):
    dispatcher_cls = import_path(NonBlockingDispatcher)


class AsyncioCelery(CeleryWithOwnBroker):
    backend_cls = import_path(NoResults)
    events_cls = import_path(NonBlockingEvents)
    worker_cls: type[AsyncioWorker] = AsyncioWorker

    def __init__(self, name: str, config: PoolConfig, **configuration: Any) -> None:
        super().__init__(name, set_as_current=False, fixups=[])
        self.pool_config = config
        self.lanes: dict[str, Lane] = {}
        #: By a task's name and the `repr` of what it returned.
        self.endings: dict[tuple[str, str], Ending] = {}
        self.broker_url = configuration["broker_url"]
        self.conf.update(
            accept_content=["json"],
            task_serializer="json",
            task_ignore_result=True,
            task_acks_late=False,
            worker_pool=import_path(AsyncioPool),
            worker_consumer=import_path(AsyncioConsumer),
            worker_prefetch_multiplier=0,
            worker_enable_prefetch_count_reduction=False,
            worker_disable_rate_limits=True,
            worker_send_task_events=True,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            # No task here is acknowledged late, so this cancels none. False would only log warnings.
            worker_cancel_long_running_tasks_on_connection_loss=True,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
        )
        self.conf.update(configuration)

    def add_task(
        self,
        name: str,
        function: Callable[..., Awaitable[object]],
        *,
        control: bool = False,
        endings: Mapping[str, Ending] | None = None,
    ) -> None:
        """Register `function(child_hooks, **kwargs)`. A control task takes no slot and sends no events."""

        def run(*args: object, **kwargs: object) -> Any:
            assert ChildProcess.current, "A coroutine task runs only in the asyncio pool."
            return suspend_for(function(ChildProcess.current.hooks, *args, **kwargs))

        self.lanes[name] = Lane.CONTROL if control else Lane.WORK
        self.endings |= {(name, repr(result)): ending for result, ending in (endings or {}).items()}
        self.task(name=name, shared=False, send_events=not control)(run)

    @cached_property
    def Worker(self) -> Any:
        return self.subclass_with_self(self.worker_cls)

    def set_current(self) -> None:
        """A worker would make its app the current one, and so capture the user's `shared_task` calls."""

    def set_default(self) -> None:
        """See `set_current`."""
