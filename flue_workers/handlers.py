"""What an agent's socket handlers and gate are given."""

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
