"""Hands a provider's stream to its SDK in fewer, larger pieces the busier this process is."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextvars import Context

import httpx2

from flue_workers.engine.providers.merging import DeltaMerger

#: A lone stream is not held back, and none for longer than a reader would notice.
_HOLD_PER_OTHER_STREAM = 0.005
_LONGEST_HOLD = 0.2


class Pacer:
    def __init__(self) -> None:
        self.open_streams = 0
        self._at_tick: list[Callable[[], None]] = []

    def at_next_tick(self, release: Callable[[], None]) -> None:
        """Streams move on together, so that their text also commits together."""
        if not self._at_tick:
            hold = min((self.open_streams - 1) * _HOLD_PER_OTHER_STREAM, _LONGEST_HOLD)
            asyncio.get_running_loop().call_later(hold, self._tick, context=Context())
        self._at_tick.append(release)

    def _tick(self) -> None:
        due, self._at_tick = self._at_tick, []
        for release in due:
            release()

    def pace(self, response: httpx2.Response) -> None:
        is_events = response.headers.get("content-type", "").startswith("text/event-stream")
        if (
            is_events
            and "content-encoding" not in response.headers
            and isinstance(response.stream, httpx2.AsyncByteStream)
        ):
            response.stream = _PacedStream(response.stream, self)


class _PacedStream(httpx2.AsyncByteStream):
    """Once it has passed text on, it holds whatever text follows until the pacer's next tick."""

    def __init__(self, source: httpx2.AsyncByteStream, pacer: Pacer) -> None:
        self._source = source
        self._pacer = pacer
        self._merger = DeltaMerger()
        self._due = asyncio.Event()
        self._is_held = False
        self._has_news = False
        self._reading: asyncio.Task[None] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        # The OpenAI SDK iterates a second time, to drain what follows the last event.
        self._reading = reading = self._reading or asyncio.create_task(self._read())
        has_ended = False
        while not has_ended:
            if not reading.done():
                await self._due.wait()
            self._due.clear()
            has_ended, self._has_news = reading.done(), False
            if data := self._merger.take():
                if not has_ended:
                    self._hold()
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
                self._has_news = True
                if not self._is_held or self._merger.is_urgent:
                    self._due.set()
        finally:
            self._pacer.open_streams -= 1
            self._merger.finish()
            self._due.set()

    def _hold(self) -> None:
        if not self._is_held and self._merger.has_shown_text and self._pacer.open_streams > 1:
            self._is_held = True
            self._pacer.at_next_tick(self._release)

    def _release(self) -> None:
        if self._is_held:
            self._is_held = False
            if self._has_news:
                self._due.set()
