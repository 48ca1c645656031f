"""What tools, handlers and callbacks can do with the instance that they run in."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar, overload

from flue_workers.access import Caller
from flue_workers.definition import BusyPolicy

T = TypeVar("T")


@dataclass(frozen=True)
class File:
    id: str
    filename: str | None
    media_type: str
    size: int


@dataclass(frozen=True)
class Child:
    agent: str
    name: str
    uid: str
    path: str
    created_at: datetime


@dataclass(frozen=True)
class Schedule:
    id: str
    callback: str
    payload: Any
    next_at: datetime
    every: float | None
    cron: str | None
    timezone: str | None
    key: str | None = None


class Instance(ABC):
    """One agent at one path.

    Every write raises `InstanceDeleted` once the instance is gone, and `Superseded` once the attempt
    that makes it has lost its claim.
    """

    path: str
    uid: str
    tenant: str
    agent: str
    name: str
    #: What the message that created the instance carried as `initialData`.
    initial_data: Any
    #: Who sent the message that is being answered, made the schedule, or opened the socket.
    caller: Caller
    #: The submission that is running, or None in a socket's handler.
    submission_id: str | None

    @property
    @abstractmethod
    def context(self) -> Any:
        """The `context` of the message being answered, as the agent's `context_type`. A client chose it."""

    @property
    @abstractmethod
    def state(self) -> Any:
        """A copy of the state as of the start of this tool call or handler, or of its last edit."""

    @abstractmethod
    def edit_state(self) -> AbstractAsyncContextManager[Any]:
        """Lock the state and give it out to change in place. It is stored unless the block raises."""

    @abstractmethod
    async def submit(
        self, body: str, *, idempotency_key: str | None = None, when_busy: BusyPolicy | None = None
    ) -> str:
        """Send a message to this instance's conversation. Returns the submission's id."""

    @abstractmethod
    async def emit(self, name: str, data: Any) -> None:
        """Show `data` as the part `data-<name>` of the reply being written, replacing an earlier one."""

    @abstractmethod
    async def attach(
        self, data: bytes | str, *, filename: str | None = None, media_type: str | None = None
    ) -> File:
        """Add a `file` part to the reply being written. The media type defaults to the file name's."""

    @abstractmethod
    async def attachments(self) -> list[File]:
        """The conversation's files, oldest first: those that were sent, and those that replies made."""

    @abstractmethod
    async def read_attachment(self, attachment_id: str) -> bytes:
        """Raises `KeyError` if this conversation has no such file."""

    @overload
    async def step(
        self, name: str, fn: Callable[[str], Awaitable[T]], *, retries: int = 0, backoff: float = 1
    ) -> T: ...

    @overload
    async def step(self, name: str, fn: Callable[[str], T], *, retries: int = 0, backoff: float = 1) -> T: ...

    @abstractmethod
    async def step(self, name: str, fn: Callable[[str], Any], *, retries: int = 0, backoff: float = 1) -> Any:
        """Run `fn(idempotency_key)` and store its result or its error. A replay gets that instead.

        A crash inside `fn` runs it again with the same key. So does an error, up to `retries` times,
        after a pause of `backoff` seconds that doubles each time.
        """

    @abstractmethod
    async def ask(self, agent_name: str, name: str, prompt: Any = None, *, step: str | None = None) -> Any:
        """Send `prompt` to that child, creating it if need be. Gives its output or raises `SubmissionFailed`.

        To ask one child twice, give each question a `step` name.
        """

    @abstractmethod
    async def map(
        self, agent_name: str, prompts: Mapping[str, Any], *, concurrency: int = 100
    ) -> dict[str, Any]:
        """Ask one child for each name. Gives each one's output, or its `SubmissionFailed` as a value."""

    @abstractmethod
    async def sleep(self, name: str, duration: float | timedelta) -> None:
        """Wait for that many seconds without holding a slot."""

    @abstractmethod
    async def wait_for(self, name: str, *, timeout: float | timedelta | None = None) -> Any:
        """The body of the next event of this name, even one that came earlier. Raises `TimeoutError`."""

    @abstractmethod
    async def broadcast(self, message: Any) -> None:
        """Send a frame to this instance's open sockets: text as it is, anything else as JSON."""

    @abstractmethod
    async def schedule(
        self,
        callback: str | Callable[..., Any],
        payload: Any = None,
        *,
        at: datetime | None = None,
        delay: float | timedelta | None = None,
        every: float | timedelta | None = None,
        cron: str | None = None,
        timezone: str = "UTC",
        key: str | None = None,
    ) -> Schedule:
        """Run one of this agent's callbacks later. Give exactly one of `at`, `delay`, `every` and `cron`.

        Asking again for a repeating schedule gives the one that exists. With a `key`, the schedule
        replaces any other that has this key.
        """

    @abstractmethod
    async def schedules(self) -> list[Schedule]:
        """This instance's schedules, the soonest first."""

    @abstractmethod
    async def cancel_schedule(self, schedule_id: str) -> bool:
        """Remove a schedule. Returns whether it existed."""

    @abstractmethod
    async def destroy(self) -> None:
        """Delete this instance and its subtree."""

    @abstractmethod
    async def children(self) -> list[Child]:
        """The direct children, the oldest first."""

    @abstractmethod
    async def spawn(self, agent_name: str, name: str, *, initial_data: Any = None) -> "Instance":
        """Get the child, creating it if need be."""

    @abstractmethod
    async def has_child(self, agent_name: str, name: str) -> bool: ...

    @abstractmethod
    async def abort_child(self, agent_name: str, name: str) -> bool:
        """Abort the child's submissions, keeping its state and sockets. Returns whether it had any."""

    @abstractmethod
    async def delete_child(self, agent_name: str, name: str) -> None:
        """Delete the child and its subtree, if it exists."""


running_instance: ContextVar[Instance] = ContextVar("running_instance")


def current() -> Instance:
    """The instance that the calling tool, handler or callback runs in."""
    try:
        return running_instance.get()
    except LookupError:
        raise RuntimeError("current() works only inside a tool, handler or callback of an agent.") from None
