"""Runs users' code in a task of its own, so that whoever supervises it can act even if it never yields."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import copy_context
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from flue_workers.engine.attempt.threads import thread_calls

log = logging.getLogger(__name__)

T = TypeVar("T")

#: How long cancelled code may take to clean up once its claim has ended.
_CLEAN_UP = 5.0
#: Celery times a job from a little before the ledger was asked how long it has.
_LIMIT_SLACK = 0.5


class Stop(Enum):
    ABORT = auto()
    DEADLINE = auto()
    HANDOVER = auto()
    #: All of the code is in durable waits.
    PARK = auto()
    SUPERSEDED = auto()


class Supervised(Generic[T]):
    def __init__(self, time_left: float, hard_limit_grace: float, retire_process: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._deadline = self._loop.time() + time_left
        self._grace = hard_limit_grace
        self._retire_process = retire_process
        self._threads: set[Future[Any]] = set()
        self._task: asyncio.Task[T] | None = None
        self._unfinished: set[asyncio.Task[Any]] = set()
        self._changed = asyncio.Event()
        #: Every reason given so far for it to stop.
        self.stops: set[Stop] = set()

    @property
    def time_left(self) -> float:
        return self._deadline - self._loop.time()

    def stop(self, reason: Stop) -> None:
        if self._task is not None and not self.stops:
            self._task.cancel()
        self.stops.add(reason)
        self._changed.set()

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T] | None:
        """Run `work` until it ends, giving its task, or until it is stopped, giving None.

        An abort waits for the code to give way. Any other stop does not.
        """
        if self.stops:
            return None
        context = copy_context()
        context.run(thread_calls.set, self._threads)
        self._task = task = self._loop.create_task(work(), context=context)
        self.adopt(task)
        while not task.done() and self.stops <= {Stop.ABORT}:
            self._changed.clear()
            try:
                await self._changed.wait()
            except asyncio.CancelledError:
                # Celery's soft time limit, or else the process is shutting down.
                self.stop(Stop.DEADLINE if self.time_left < _LIMIT_SLACK else Stop.HANDOVER)
        return None if self.stops else task

    def adopt(self, task: asyncio.Task[Any]) -> None:
        """Count a task as part of the work, so that it cannot outlive it unnoticed."""
        if task not in self._unfinished:
            self._unfinished.add(task)
            task.add_done_callback(self._on_done)

    async def reclaim(self) -> None:
        """Give up this process if the code, or a thread that it started, is still running past its time."""
        if self._threads:
            self._loop.call_later(max(0, self.time_left) + self._grace, self._retire_if_threads_run)
        if self._unfinished:
            self.stop(Stop.SUPERSEDED)
            _, deaf = await asyncio.wait(self._unfinished, timeout=_CLEAN_UP)
            if deaf:
                log.warning("The agent's code ignores cancellation, so this process is being replaced.")
                self._retire_process()

    def _retire_if_threads_run(self) -> None:
        if self._threads:
            log.warning("A thread is running past its deadline, so this process is being replaced.")
            self._retire_process()

    def _on_done(self, task: asyncio.Task[Any]) -> None:
        self._unfinished.discard(task)
        if not task.cancelled():
            task.exception()  # Marks it as seen: a stopped task's error is of no interest.
        self._changed.set()
