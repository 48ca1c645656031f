"""Celery's consumer, made to reconnect quickly, drop what should not run, and pass every revoke on."""

import logging
import time
from collections import ChainMap
from collections.abc import Callable
from typing import Any

from celery.worker import state
from celery.worker.consumer import Consumer
from kombu.common import ignore_errors
from kombu.exceptions import KombuError, OperationalError
from kombu.message import Message

from flue_workers.pool.asyncio_pool.library_internals import acknowledge_now, control_mailbox
from flue_workers.pool.asyncio_pool.pool import AsyncioPool

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 0.5
EVENTS_GATHER_SECONDS = 0.25
REVOKING_COMMANDS = ("revoke", "terminate", "revoke_by_stamped_headers")


class AsyncioConsumer(Consumer):
    app: Any
    pool: AsyncioPool
    task_consumer: Any
    timer: Any
    event_dispatcher: Any
    connection_errors: tuple[type[Exception], ...]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.connection_errors += (OperationalError,)
        self._unknown_tasks: set[str] = set()
        self._events_due_at = 0.0
        self._reconnect_due_at = 0.0
        self._mailbox = control_mailbox(self)
        # The command table is shared by every Celery app in the process, so it is overlaid, not edited.
        commands = self._mailbox.node.handlers
        own = {name: self._passing_revokes_on(commands[name]) for name in REVOKING_COMMANDS}
        self._mailbox.node.handlers = ChainMap(own | {"ping": self._ping}, commands)

    def _ping(self, *_: object, **__: object) -> dict[str, str]:
        """Health checks ask this, and Celery's own answer says only that the consumer runs."""
        return {"error": "Its pool processes cannot start."} if self.pool.failing_lanes else {"ok": "pong"}

    def _passing_revokes_on(self, command: Callable[..., object]) -> Callable[..., object]:
        """Celery tells a pool nothing when a task that it has already received is revoked."""

        def run(*args: object, **kwargs: object) -> object:
            reply = command(*args, **kwargs)
            for job in self.pool.held_jobs():
                if job.terminated or job.id in state.revoked:
                    self.pool.revoke(job.id)
            return reply

        return run

    def create_task_handler(self, *args: Any, **kwargs: Any) -> Callable[[Message], None]:
        handle = super().create_task_handler(*args, **kwargs)

        def receive(message: Message) -> None:
            # Acknowledged on arrival, so that the broker never brings back a job that is waiting here.
            acknowledge_now(message)
            try:
                if self._should_run(message):
                    handle(message)
            except (TypeError, ValueError, LookupError, AttributeError, KombuError) as error:
                log.error("Dropped a malformed task message: %r", error)

        return receive

    def _should_run(self, message: Message) -> bool:
        task, job_id = message.headers["task"], message.headers["id"]
        if task not in self.app.lanes:
            if task not in self._unknown_tasks:
                self._unknown_tasks.add(task)
                log.warning("Dropping messages for the task %r, which this version does not know", task)
            return False
        if self.pool.holds(job_id):
            return False
        _, kwargs, _ = message.payload
        if not isinstance(kwargs, dict):
            raise TypeError("Its keyword arguments are not an object.")
        if job_id in state.revoked and self.pool.observer:
            self.pool.observer.on_revoke(task, kwargs)
        return True

    def on_send_event_buffered(self) -> None:  # type: ignore[override]
        """Celery sends each task event at once, which costs more than the task's own message."""
        if time.monotonic() >= self._events_due_at:
            self._events_due_at = time.monotonic() + EVENTS_GATHER_SECONDS
            self.timer.call_after(EVENTS_GATHER_SECONDS, self._send_events)

    def _send_events(self) -> None:
        if self.event_dispatcher:
            self.event_dispatcher.flush()

    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own version backs off to 30 s and logs every try."""
        warned = False

        def warn_once(error: Exception, interval: float) -> None:
            nonlocal warned
            if not warned:
                log.warning("Cannot reach the broker at %s, and will keep trying: %s", conn.as_uri(), error)
            warned = True

        conn.ensure_connection(
            warn_once,
            max_retries=None,
            interval_start=RECONNECT_SECONDS,
            interval_step=RECONNECT_SECONDS,
            interval_max=RECONNECT_SECONDS,
            callback=state.maybe_shutdown,
        )
        self.first_connection_attempt = False
        return conn

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        """A read-only or full Redis accepts each connection, so Celery would reconnect in a tight loop."""
        super().on_connection_error_after_connected(exc)
        time.sleep(max(0, self._reconnect_due_at - time.monotonic()))
        self._reconnect_due_at = time.monotonic() + RECONNECT_SECONDS

    def on_ready(self) -> None:
        # On Redis, commands arrive by subscription. The stored binding would only outlive a killed worker.
        for queue in self._mailbox.consumer.queues:
            queue.delete()
        super().on_ready()

    def shutdown(self) -> None:
        self._send_events()
        super().shutdown()

    def stop(self) -> None:
        super().stop()
        # A read is still pending. Closing now puts back any message that it takes, which would otherwise be
        # held for as long as the pool drains.
        if self.task_consumer:
            # kombu would warn of that message, at nearly every shutdown.
            logging.getLogger("kombu.transport.virtual.base").setLevel(logging.ERROR)
            ignore_errors(self.task_consumer.connection, self.task_consumer.channel.close)
