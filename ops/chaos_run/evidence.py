"""All that the checker is given: what clients saw, what tools logged, and what was done to whom.

Times are Unix seconds on the one host that runs everything.
"""

from dataclasses import dataclass, field
from typing import Literal

from ops.chaos_run.fold import Json

#: The `timeout` of the agent named `hasty`.
HASTY_TIMEOUT = 3
#: The name of one kind of fault, and the start of the names of others.
PROVIDER_OUTAGE, LASTING_CUT = "provider outage", "lasting cut"


@dataclass
class Sent:
    """A message that got its 202."""

    id: str
    body: str
    at: float
    #: A client asked for this message, or for the reply that it shares, to be aborted.
    may_abort: bool = False


@dataclass
class Seen:
    at: float
    chunk: Json


@dataclass
class Socket:
    """One that was open before its instance was deleted."""

    closed: bool = False
    #: The close code that met its reconnect, or None if it was let in.
    reconnect_code: int | None = None


@dataclass
class Story:
    """One instance's life."""

    path: str
    sent: list[Sent] = field(default_factory=list)
    #: What its reader was shown live, across reconnects.
    seen: list[Seen] = field(default_factory=list)
    #: Why its client stopped waiting, if it did.
    gave_up: str | None = None
    deleted_at: float | None = None
    sockets: list[Socket] = field(default_factory=list)
    #: Read once the faults are over. None stands for a 404.
    replay: list[Json] | None = None
    snapshot: Json | None = None
    children: list["Story"] = field(default_factory=list)

    @property
    def is_workflow(self) -> bool:
        return self.path.rpartition("/")[0] == "/agents/flow"

    @property
    def chunks(self) -> list[Json]:
        return self.replay or [seen.chunk for seen in self.seen]


@dataclass
class Effect:
    """A line of the side-effect log."""

    #: `wrote` is dated from before the write was tried, and logged once the ledger has accepted it.
    event: Literal["began", "stepped", "counted", "signed", "wrote", "refused", "ended"]
    tool: str
    #: Names the call that a message asked for. `run` names one execution of it.
    key: str
    run: str
    path: str
    worker: str
    at: float
    #: The key of a step, which all runs of one firing or workflow share.
    firing: str = ""
    #: For `stepped`, the run whose result the step gave. For `counted`, how often the edit has been made.
    #: For a callback's `wrote`, the run that signed last. For `remind`'s `ended`, the firings asked for.
    value: str | int | None = None


@dataclass
class Injected:
    kind: str
    target: str
    began: float
    ended: float


@dataclass
class Evidence:
    stories: list[Story] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    faults: list[Injected] = field(default_factory=list)
    #: What no fault excuses, such as a 500 or a process that exited unasked.
    surprises: list[str] = field(default_factory=list)

    def everyone(self) -> list[Story]:
        return [each for story in self.stories for each in (story, *story.children)]
