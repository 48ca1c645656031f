"""What an agent's socket handlers, gate and hooks are given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flue_workers.access import Principal


class Socket(ABC):
    """One client's WebSocket."""

    #: The client's own connection id, which stays the same when it reconnects.
    id: str
    #: The query parameters of its URL, without the token.
    query: Mapping[str, str]
    principal: Principal
    #: Set this in `on_connect` to stop the client from changing anything.
    readonly: bool

    @abstractmethod
    async def send(self, message: Any) -> None:
        """Queue one frame: text and bytes as they are, anything else as JSON."""

    @abstractmethod
    async def close(self, code: int = 1000, reason: str = "") -> None:
        """Close the socket. The `agents` client reconnects unless the code is 1008 or 4000-4999."""


class RpcStream(ABC):
    @abstractmethod
    async def send(self, chunk: Any) -> None:
        """Send one chunk of a streaming call's answer."""


@dataclass(frozen=True, kw_only=True)
class GateRequest:
    """A connection or HTTP request on its way to the child `agent`/`name`."""

    agent: str
    name: str
    #: The HTTP method, or `WEBSOCKET`.
    method: str
    headers: Mapping[str, str]
    query: Mapping[str, str]
    principal: Principal


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """A tool call that waits for an answer, as `@agent.may_answer` is shown it."""

    #: `approval`; `result` for a call that waits for one; `interrupted` for one that a crash cut off; or
    #: `event` for a `wait_for`, whose name is then the `tool_name`.
    kind: str
    tool_name: str
    input: Any
    #: The subject of whoever sent the message that led to the call.
    asked_by: str | None
    metadata: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What a client says to an `ApprovalRequest`."""

    approved: bool
    #: Arguments to run the call with instead, or None if it is not edited.
    input: Mapping[str, Any] | None = None
    result: Any = None
    reason: str | None = None
