"""What a suspended task is awaiting. asyncio has no public way to ask, so this reads a private attribute."""

import asyncio
from collections.abc import Iterator
from typing import Any

_PLUMBING = ("asyncio", "anyio", "contextlib")
#: An agent's run does its work in tasks that it starts.
_AGENT_RUN = ("pydantic_ai", "pydantic_graph")
_JOINS = {
    ("asyncio.tasks", "wait"),
    ("asyncio.tasks", "_wait_for_one"),
    ("asyncio.taskgroups", "__aexit__"),
    ("anyio._backends._asyncio", "__aexit__"),
}


def awaits_tasks(task: asyncio.Task[Any]) -> bool:
    """Whether it is waiting for other tasks, and not for I/O, a thread or a timer of its own."""
    awaited = task._fut_waiter  # type: ignore[attr-defined]
    if isinstance(awaited, asyncio.Task) or type(awaited).__name__ == "_GatheringFuture":
        return True
    for module, function in reversed(list(_frames(task))):
        if (module, function) in _JOINS:
            return True
        if not module.startswith(_PLUMBING):
            return module.startswith(_AGENT_RUN)
    return False


def _frames(task: asyncio.Task[Any]) -> Iterator[tuple[str, str]]:
    """The module and name of each coroutine that it is in, the outermost first."""
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame.f_globals.get("__name__", ""), frame.f_code.co_name
        coroutine = coroutine.cr_await
