"""The pool as Celery sees it. It joins the consumer's thread to the supervisor's."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import uvloop
from celery.concurrency.base import BasePool
from celery.worker import state
from kombu.asynchronous import Hub

from flue_workers.pool.asyncio_pool.celery_results import record_failure, record_return
from flue_workers.pool.asyncio_pool.child_process import ChildProcess
from flue_workers.pool.asyncio_pool.config import Observer, PoolConfig
from flue_workers.pool.asyncio_pool.hub_mailbox import HubMailbox
from flue_workers.pool.asyncio_pool.job import Failure, Job, Lane
from flue_workers.pool.asyncio_pool.messages import Raised, Returned
from flue_workers.pool.asyncio_pool.supervisor import Supervisor
from flue_workers.pool.asyncio_pool.zygote import Zygote

log = logging.getLogger(__name__)


class AsyncioPool(BasePool):
    task_join_will_block = False  # A tool may wait for a task of the user's own Celery app.
    observer: Observer | None = None
    #: The lanes whose new children cannot start. The pool keeps trying.
    failing_lanes: frozenset[Lane] = frozenset()
    #: Called on the consumer's thread when that changes.
    on_failing_lanes: Callable[[], None] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._config: PoolConfig = self.app.pool_config
        self._held: dict[str, Job] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._draining = False
        self._started = threading.Event()
        self._on_started: Callable[[], None] | None = None

    def when_started(self, callback: Callable[[], None]) -> None:
        """Call back, on the consumer's thread, once the first children are ready to run jobs."""
        self._on_started = callback
        self._call_if_started()

    def _call_if_started(self) -> None:
        if self._started.is_set() and self._on_started and not self._draining:
            callback, self._on_started = self._on_started, None
            callback()

    def holds(self, job_id: str) -> bool:
        return job_id in self._held

    def held_jobs(self) -> list[Job]:
        """The jobs that are waiting or running. Any thread may ask."""
        return list(self._held.values())

    def revoke(self, job_id: str) -> None:
        job = self._held.get(job_id)
        if job and not job.revoked and self.observer:
            job.revoked = True
            self.observer.on_revoke(job.task, job.kwargs)

    def shut_down(self, exit_code: int = 0, *, cold: bool = False) -> None:
        """Begin the worker's shutdown, from any thread or a signal handler."""
        state.should_stop = state.should_stop or exit_code  # type: ignore[assignment]
        if self._loop:
            self._supervise(self._drain)
            if cold:
                self._supervise(self._supervisor.kill)
            self._mailbox.wake()

    # Celery calls these, on the consumer's thread.

    def on_start(self) -> None:
        self._config.before_forking()
        _, hostname = self.options["initargs"]
        self._zygote = Zygote(ChildProcess(self.app, hostname).run)
        self._mailbox = HubMailbox()
        kibibytes = self.options.get("max_memory_per_child")
        self._supervisor = Supervisor(
            self._zygote, self.limit, self._config, self, kibibytes and kibibytes * 1024
        )
        loop = uvloop.new_event_loop()
        # Created first, so that it runs before any call that `_supervise` queues.
        supervising = loop.create_task(self._supervisor.run())
        self._loop = loop
        self._thread = threading.Thread(target=self._run, args=[supervising], name="supervisor", daemon=True)
        self._thread.start()

    def register_with_event_loop(self, loop: Hub) -> None:
        self._mailbox.register(loop)

    def on_apply(self, target: object, args: Sequence[Any], kwargs: object, **options: Any) -> Job:  # type: ignore[override]
        task, job_id, request = args[:3]
        is_suspect = request["kwargs"].get("isolate") and not self._config.attached_child
        job = Job(
            id=job_id,
            task=task,
            request=dict(request),
            lane=Lane.QUARANTINE if is_suspect else self.app.lanes[task],
            soft_limit=_seconds(options["soft_timeout"]),
            hard_limit=_seconds(options["timeout"]),
            on_accepted=options["accept_callback"],
            on_result=options["callback"],
            on_timeout=options["timeout_callback"],
        )
        self._held[job.id] = job
        self._supervise(self._supervisor.submit, job)
        return job

    def terminate_job(self, pid: int, signal: int | None = None) -> None:
        """Does nothing, because the process runs other jobs too. See `revoke`."""

    def on_close(self) -> None:
        self._supervise(self._drain)

    def on_stop(self) -> None:
        self._supervise(self._supervisor.stop)
        self._thread.join()
        self._zygote.close()
        self._mailbox.deliver()

    def on_terminate(self) -> None:
        self._supervise(self._supervisor.kill)
        self.on_stop()

    @property
    def info(self) -> dict[str, Any]:
        children = list(self._supervisor.children)
        return {
            "implementation": f"{__name__}:{type(self).__name__}",
            "max-concurrency": self.limit * self._config.slots,
            "processes": [child.pid for child in children if child.lane is Lane.WORK and child.in_service],
            "zygote": self._zygote.pid,
            "children": [
                {"pid": c.pid, "lane": c.lane.name.lower(), "jobs": len(c.jobs), "retired": c.retired}
                for c in children
            ],
        }

    def _supervise(self, function: Callable[..., None], *args: object) -> None:
        if self._loop:
            with suppress(RuntimeError):  # The supervisor has already stopped.
                self._loop.call_soon_threadsafe(function, *args)

    # These run on the supervisor's thread.

    def _run(self, supervising: asyncio.Task[None]) -> None:
        loop = supervising.get_loop()
        try:
            loop.run_until_complete(supervising)
        except Exception:
            log.exception("The pool cannot go on, so the worker is stopping")
            self.shut_down(1)
        finally:
            loop.close()

    def _drain(self) -> None:
        if not self._draining:
            self._draining = True
            if self.observer:
                self.observer.on_drain()
            self._supervisor.drain()

    def children_started(self, *, succeeded: bool) -> None:
        if succeeded:
            self._started.set()
            self._mailbox.post(self._call_if_started)
        else:
            log.error("A pool process could not start, so the worker is stopping. Its error is above.")
            self.shut_down(1)

    def failing_lanes_changed(self, lanes: frozenset[Lane]) -> None:
        self.failing_lanes = lanes
        if self.on_failing_lanes:
            self._mailbox.post(self.on_failing_lanes)

    def job_started(self, job: Job, pid: int) -> None:
        self._mailbox.post(job.on_accepted, pid, time.monotonic())

    def job_returned(self, job: Job, returned: Returned) -> None:
        del self._held[job.id]
        self._mailbox.post(record_return, job, returned, self.app.endings.get((job.task, returned.result)))

    def job_failed(self, job: Job, failure: Failure, raised: Raised | None = None) -> None:
        # Forget it first. The report may have the task sent again, and that must not look like a duplicate.
        del self._held[job.id]
        self._mailbox.post(record_failure, job, failure, raised)
        if self.observer:
            self.observer.on_failure(job.task, job.kwargs, failure)


def _seconds(limit: object) -> float | None:
    if limit is None or isinstance(limit, int | float):
        return limit
    raise TypeError(f"Its time limit is not a number: {limit!r}")
