"""Hands a provider's stream to its SDK in fewer, larger pieces the busier this process is."""

import asyncio
from collections.abc import AsyncIterator

import httpx2

from flue_workers.engine.bridge.merging import DeltaMerger

#: A lone stream is held back for 4 ms, and none for longer than a reader would notice.
_HOLD_PER_STREAM = 0.004
_LONGEST_HOLD = 0.2


class Pacer:
    def __init__(self) -> None:
        self.open_streams = 0
        self._at_tick: set[asyncio.Event] = set()

    def set_at_next_tick(self, due: asyncio.Event) -> None:
        """Streams move on together, so that their text also commits together."""
        if not self._at_tick:
            hold = min(self.open_streams * _HOLD_PER_STREAM, _LONGEST_HOLD)
            asyncio.get_running_loop().call_later(hold, self._tick)
        self._at_tick.add(due)

    def _tick(self) -> None:
        while self._at_tick:
            self._at_tick.pop().set()

    def pace(self, response: httpx2.Response) -> None:
        is_events = response.headers.get("content-type", "").startswith("text/event-stream")
        if (
            is_events
            and "content-encoding" not in response.headers
            and isinstance(response.stream, httpx2.AsyncByteStream)
        ):
            response.stream = _PacedStream(response.stream, self)


class _PacedStream(httpx2.AsyncByteStream):
    def __init__(self, source: httpx2.AsyncByteStream, pacer: Pacer) -> None:
        self._source = source
        self._pacer = pacer
        self._merger = DeltaMerger()
        self._due = asyncio.Event()
        self._reading: asyncio.Task[None] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        # The OpenAI SDK iterates a second time, to drain what follows the last event.
        self._reading = reading = self._reading or asyncio.create_task(self._read())
        has_ended = False
        while not has_ended:
            if not reading.done():
                await self._due.wait()
            self._due.clear()
            has_ended = reading.done()
            if data := self._merger.take():
                yield data
        reading.result()

    async def aclose(self) -> None:
        try:
            if self._reading is not None:
                self._reading.cancel()
                await asyncio.gather(self._reading, return_exceptions=True)
        finally:
            await self._source.aclose()

    async def _read(self) -> None:
        self._pacer.open_streams += 1
        try:
            async for data in self._source:
                self._merger.feed(data)
                if self._merger.is_urgent:
                    self._due.set()
                else:
                    self._pacer.set_at_next_tick(self._due)
        finally:
            self._pacer.open_streams -= 1
            self._merger.finish()
            self._due.set()
