"""What an application tells the pool, and what it hears back."""

import socket
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from flue_workers.pool.asyncio_pool.job import Failure, Lane


class ChildHooks(Protocol):
    """A child's resources. They are each task's first argument."""

    def drain(self) -> None:
        """Ask running jobs to leave: the process is killed after the grace period."""

    async def close(self) -> None: ...


class Observer(Protocol):
    """Called in the parent, from more than one thread. No method may block."""

    def on_failure(self, task: str, kwargs: Mapping[str, Any], failure: Failure) -> None: ...

    def on_revoke(self, task: str, kwargs: Mapping[str, Any]) -> None:
        """The pool leaves a revoked job running. Ending it is up to the observer."""

    def on_drain(self) -> None: ...


@dataclass(frozen=True)
class PoolConfig:
    before_forking: Callable[[], None]
    """Runs in the parent. It must start no thread and open no connection."""
    after_forking: Callable[[], None]
    """Runs in each child, before its event loop starts."""
    start_child: Callable[[Lane], Awaitable[ChildHooks]]
    slots: int
    shutdown_grace: float
    attached_child: socket.socket | None = None
    """Leads to a process that runs all but the control jobs, and that a debugger may pause for any time."""
    blocked_limit: float = 30
    start_limit: float = 600
    max_quarantined: int = 4
    max_retired: int = 4
    """Or one for each process, if that is more."""
