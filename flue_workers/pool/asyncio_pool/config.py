"""What an application tells the pool, and what it hears back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from flue_workers.pool.asyncio_pool.job import Failure


class ChildHooks(Protocol):
    """A child's resources. They are built inside its running loop, and are each task's first argument."""

    async def start(self) -> None: ...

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
    child_hooks: Callable[[], ChildHooks]
    preload: Callable[[], None]
    """Runs before the zygote is forked. It must start no thread and open no connection."""
    slots: int
    shutdown_grace: float
    blocked_limit: float = 30
    max_quarantined: int = 4
    max_retired: int = 4
    """Or one for each process, if that is more."""
