"""Tells whether all the tasks of some user code are in durable waits, so that it may be parked."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from flue_workers.engine.workflows.task_internals import awaits_tasks

Task = asyncio.Task[Any]

_current: ContextVar["Activity | None"] = ContextVar("activity", default=None)
_watched_loops = WeakSet[asyncio.AbstractEventLoop]()


class Activity:
    """A task that awaits those that it started, as under `gather` or `TaskGroup`, waits if they do."""

    def __init__(self) -> None:
        #: Each live task that the code has started, with the task that started it.
        self._starters: dict[Task, Task | None] = {}
        self._waiting = Counter[Task | None]()
        self._ignored = WeakSet[Task]()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Count the tasks that are started during the block."""
        _watch_new_tasks(asyncio.get_running_loop())
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """The calling task is in a durable wait, or in a step, which has an activity of its own."""
        task = asyncio.current_task()
        self._waiting[task] += 1
        try:
            yield
        finally:
            self._waiting[task] -= 1
            if not self._waiting[task]:
                del self._waiting[task]

    def ignore_current_task(self) -> None:
        """The calling task only waits for the one that started it, so it must not hold off parking."""
        if task := asyncio.current_task():
            self._ignored.add(task)

    @property
    def waiting_tasks(self) -> set[Task]:
        return {task for task in self._waiting if task is not None}

    def runs_beside_current_task(self, other: Task | None) -> bool:
        """Whether it is still at work, and is not the calling task or one that led to it."""
        if other is None or other.done() or other.cancelling():
            return False
        task = asyncio.current_task()
        while task is not None and task is not other:
            task = self._starters.get(task)
        return task is None

    @property
    def has_tasks(self) -> bool:
        return bool(self._starters)

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def has_other_tasks(self) -> bool:
        """Whether some task is doing something that the ledger does not know of."""
        accounted: set[Task] = set()
        for task in self._waiting:
            while task is not None and task not in accounted:
                accounted.add(task)
                task = self._starters.get(task)
        if not self._starters.keys() <= accounted.union(self._ignored):
            return True
        starters = accounted.difference(self._waiting, self._ignored)
        return not all(task.done() or awaits_tasks(task) for task in starters)

    def add(self, task: Task) -> None:
        if getattr(task.get_coro(), "cr_code", None) is asyncio.Event.wait.__code__:
            return  # It does no work. Pydantic AI starts one beside a response's tool calls.
        self._starters[task] = asyncio.current_task()
        task.add_done_callback(self._starters.pop)


def _watch_new_tasks(loop: asyncio.AbstractEventLoop) -> None:
    if loop in _watched_loops:
        return
    _watched_loops.add(loop)
    earlier: Any = loop.get_task_factory()

    def create(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, Any], **options: Any) -> Task:
        task: Task = (
            earlier(loop, coroutine, **options) if earlier else asyncio.Task(coroutine, loop=loop, **options)
        )
        context = options.get("context")
        if (activity := _current.get() if context is None else context.get(_current)) is not None:
            activity.add(task)
        return task

    loop.set_task_factory(create)  # type: ignore[arg-type]
