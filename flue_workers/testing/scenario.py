"""What the people and the clock around an agent do. A plain string is a message."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from flue_workers.access import Caller
from flue_workers.conversation.encoding import Json, jsonable, present


@dataclass(frozen=True)
class Say:
    """A message whose `caller` or `context` is not the scenario's own."""

    text: str
    caller: Caller | None = None
    context: Any = None


@dataclass(frozen=True)
class Start:
    """Start a run of a workflow."""

    input: Any = None


@dataclass(frozen=True)
class Event:
    """Send the event that a `wait_for` waits for, now or later."""

    name: str
    body: Any = None


@dataclass(frozen=True)
class Approve:
    """Approve the oldest open request for `tool`, with other arguments if `input` is given."""

    tool: str
    input: dict[str, Any] | None = None

    def answer(self) -> Json:
        return present(approved=True, input=jsonable(self.input))


@dataclass(frozen=True)
class Deny:
    tool: str
    reason: str | None = None

    def answer(self) -> Json:
        return present(approved=False, reason=self.reason)


@dataclass(frozen=True)
class Supply:
    """Give the result that a deferred call of `tool` waits for."""

    tool: str
    result: Any

    def answer(self) -> Json:
        return {"approved": True, "result": jsonable(self.result)}


@dataclass(frozen=True)
class Wait:
    """Move the ledger's clock on, so that schedules fire and waits end. It takes no real time."""

    time: float | timedelta

    @property
    def seconds(self) -> float:
        return self.time.total_seconds() if isinstance(self.time, timedelta) else self.time


Step = str | Say | Start | Event | Approve | Deny | Supply | Wait
