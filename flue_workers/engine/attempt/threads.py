"""Threads for users' blocking code. A thread cannot be cancelled, so each is traced to whoever started it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

#: The unfinished thread calls of the attempt that is running.
thread_calls: ContextVar[set[Future[Any]] | None] = ContextVar("thread_calls", default=None)


class TracedThreads(ThreadPoolExecutor):
    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        if (calls := thread_calls.get()) is not None:
            calls.add(future)
            future.add_done_callback(calls.discard)
        return future
