"""One task message, from its arrival in the pool to its end."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, NamedTuple


class Lane(Enum):
    WORK = auto()
    CONTROL = auto()
    """One child for the application's own upkeep, so that full or stuck children cannot delay that."""
    QUARANTINE = auto()
    """Short-lived children for jobs that are suspected of crashing their process."""


class Failure(Enum):
    """Every way for a job to end without returning."""

    RAISED = auto()
    CRASHED_ALONE = auto()
    """Its process died, and nothing else was running there."""
    CRASHED_AMONG_OTHERS = auto()
    BYSTANDER = auto()
    """The pool killed its process over another job, or shut down before it had ended."""
    TIMED_OUT = auto()


class Ending(NamedTuple):
    """How monitors should show a job that returned, where that was no success."""

    state: Literal["FAILURE", "REVOKED"]
    text: str


@dataclass(eq=False)
class Job:
    id: str
    task: str
    request: dict[str, Any]
    lane: Lane
    soft_limit: float | None
    hard_limit: float | None

    # Celery's callbacks, which only the consumer's thread may call.
    on_accepted: Callable[[int, float], None]
    on_result: Callable[[tuple[bool, object, float | None]], None]
    on_timeout: Callable[[bool, float | None], None]

    start_timeout: float = 1
    """How long the next child that is given it has to start it."""
    start_by: float = float("inf")
    is_express: bool = False
    """It arrived while only other tenants' jobs were waiting to start, so it passes them."""
    revoked: bool = False
    terminated: bool = False
    hard_timer: asyncio.TimerHandle | None = None

    @property
    def kwargs(self) -> Mapping[str, Any]:
        kwargs: Mapping[str, Any] = self.request["kwargs"]
        return kwargs

    @property
    def affinity_key(self) -> str | None:
        """Jobs with the same one are best run by the same child, which may have cached what they need."""
        return str(self.kwargs["instance"]) if "instance" in self.kwargs else None

    @property
    def tenant(self) -> str:
        return str(self.kwargs.get("tenant"))

    def terminate(self, signal: int) -> None:
        """Celery calls this once it has announced the job as revoked. No signal is sent."""
        self.terminated = True
