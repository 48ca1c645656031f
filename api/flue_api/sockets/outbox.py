"""One socket's queue of outgoing frames. Adding one never waits, and a client that lags is closed."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

_TOO_SLOW = (1013, "The client is not keeping up.")
#: How long a client has to take a backlog that is holding up a handler.
_CATCH_UP_SECONDS = 5.0


class Outbox:
    """Sends nothing before `open`. An idle one has no task."""

    def __init__(self, websocket: WebSocket, max_bytes: int, on_close: Callable[[], None]) -> None:
        self._websocket = websocket
        self._max_bytes = max_bytes
        self._on_close = on_close
        self._frames: deque[str | bytes] = deque()
        self._bytes = 0
        self._is_open = False
        self._writer: asyncio.Task[None] | None = None
        #: Whether it takes no more frames, because either end has closed it.
        self.is_closed = False
        #: The close code and reason, if the server closed it.
        self.close_frame: tuple[int, str] | None = None

    def open(self, greeting: Sequence[str]) -> None:
        """Start sending, with `greeting` ahead of whatever has been added."""
        if not self.is_closed:
            self._is_open = True
            self._frames.extendleft(reversed(greeting))
            self._bytes += sum(map(_size, greeting))
            self._wake()

    def add(self, frame: str | bytes) -> None:
        if self.is_closed:
            return
        if self._bytes > self._max_bytes:
            self._close_as_too_slow()
            return
        self._frames.append(frame)
        self._bytes += _size(frame)
        if self._is_open:
            self._wake()

    async def pace(self) -> None:
        """Hold a handler that sends in a loop to the speed at which its client reads."""
        if self._writer is None or self._bytes <= self._max_bytes // 2:
            await asyncio.sleep(0)
        elif not (await asyncio.wait([self._writer], timeout=_CATCH_UP_SECONDS))[0]:
            self._close_as_too_slow()

    def close(self, code: int, reason: str) -> None:
        """Close once the queue is sent. A socket that was never opened is shown nothing."""
        if not self.is_closed:
            if not self._is_open:
                self._frames.clear()
            self.close_frame = (code, reason)
            self._mark_closed()
            self._wake()

    def abandon(self) -> None:
        """The client is gone."""
        self._frames.clear()
        self._mark_closed()

    async def flushed(self) -> None:
        if self._writer is not None:
            await asyncio.wait([self._writer])

    def stop(self) -> None:
        self.abandon()
        if self._writer is not None:
            self._writer.cancel()

    def _close_as_too_slow(self) -> None:
        self._frames.clear()
        self.close(*_TOO_SLOW)

    def _mark_closed(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._on_close()

    def _wake(self) -> None:
        self._writer = self._writer or asyncio.create_task(self._write())

    async def _write(self) -> None:
        try:
            # Servers raise RuntimeError for a socket that they have closed themselves.
            with suppress(WebSocketDisconnect, OSError, RuntimeError):
                while self._frames:
                    frame = self._frames.popleft()
                    self._bytes -= _size(frame)
                    await (
                        self._websocket.send_text(frame)
                        if isinstance(frame, str)
                        else self._websocket.send_bytes(frame)
                    )
                if self.close_frame is not None:
                    await self._websocket.close(*self.close_frame)
                return
            self.abandon()
        finally:
            self._writer = None


def _size(frame: str | bytes) -> int:
    """Its size in memory, so that a flood of empty frames fills the queue too."""
    return frame.__sizeof__()
