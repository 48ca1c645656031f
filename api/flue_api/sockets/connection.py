"""The `Socket` that handlers are given, bound for life to one instance's `uid`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.websockets import WebSocket

from flue_api.http.failures import close_reason
from flue_api.sockets.outbox import Outbox
from flue_workers.access import Principal
from flue_workers.engine.instance.broadcasts import frame_text
from flue_workers.handlers import Socket
from flue_workers.ids import new_id
from flue_workers.ledger.rows import InstanceRow

#: How long handlers and unsent frames may outlast their socket.
_GRACE_PERIOD = 5.0
_SENDABLE_CODES = (range(1000, 1004), range(1007, 1015), range(3000, 5000))


def client_id(websocket: WebSocket) -> str | None:
    return websocket.query_params.get("_pk") or None


class Connection(Socket):
    def __init__(
        self, websocket: WebSocket, instance: InstanceRow, principal: Principal, max_queue_bytes: int
    ) -> None:
        self.id = client_id(websocket) or new_id("sock")
        self.query = {name: value for name, value in websocket.query_params.items() if name != "token"}
        self.principal = principal
        self.readonly = principal.readonly
        self.instance = instance
        self.outbox = Outbox(websocket, max_queue_bytes, self._start_grace_period)
        self._deadline: asyncio.Timeout | None = None
        self._version = -1
        self._holds_state = True
        self._held: str | None = None

    @property
    def may_write(self) -> bool:
        """A handler can take the right to write away, but cannot give more than the credential does."""
        return not (self.readonly or self.principal.readonly)

    async def send(self, message: Any) -> None:
        self.outbox.add(bytes(message) if isinstance(message, bytes | bytearray) else frame_text(message))
        await self.outbox.pace()

    async def close(self, code: int = 1000, reason: str = "") -> None:
        if not any(code in codes for codes in _SENDABLE_CODES):
            raise ValueError(f"{code!r} is not a WebSocket close code. Use 1000, or one from 4000 to 4999.")
        self.outbox.close(code, close_reason(reason))

    def push_state(self, version: int, frame: str) -> None:
        """Versions can arrive more than once and out of order, so only a newer one is sent."""
        if version > self._version:
            self._version = version
            if self._holds_state:
                self._held = frame
            else:
                self.outbox.add(frame)

    def hold_state(self) -> None:
        """Keep pushes back while the client's own write is stored, since that replaces them."""
        self._holds_state = True

    def release_state(self, known_version: int) -> None:
        """The client has `known_version`. Send what was kept back only if that is newer."""
        if self._held is not None and self._version > known_version:
            self.outbox.add(self._held)
        self._version = max(self._version, known_version)
        self._holds_state, self._held = False, None

    @asynccontextmanager
    async def lifetime(self) -> AsyncIterator[None]:
        """Cuts the block off soon after the socket closes, even if a handler or the client hangs."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._deadline:
                    yield
                    await self.outbox.flushed()
        finally:
            self._deadline = None
            self.outbox.stop()

    def _start_grace_period(self) -> None:
        if self._deadline is not None:
            self._deadline.reschedule(asyncio.get_running_loop().time() + _GRACE_PERIOD)
