"""Sends a translated reply as server-sent events."""

import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from flue_api.http.responses import EventStream

_HEARTBEAT_SECONDS = 10


def data_frame(data: str) -> str:
    return f"data: {data}\n\n"


def event_stream(pages: AsyncGenerator[list[str]], headers: Mapping[str, str] | None = None) -> EventStream:
    """`pages` gives lists of frames, and must give an empty one every few seconds while it has none."""
    return EventStream(_with_heartbeats(pages), headers)


async def _with_heartbeats(pages: AsyncGenerator[list[str]]) -> AsyncGenerator[str]:
    """Proxies close a connection that stays silent."""
    sent_at = time.monotonic()
    async with aclosing(pages):
        async for frames in pages:
            if frames or time.monotonic() - sent_at >= _HEARTBEAT_SECONDS:
                yield "".join(frames) or ": heartbeat\n\n"
                sent_at = time.monotonic()
