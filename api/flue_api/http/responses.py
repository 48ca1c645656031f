"""JSON answers and event streams, with the headers that each must carry."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from typing import Any

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from flue_workers.conversation.encoding import dumps

SAFETY_HEADERS = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "cross-origin"}


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    headers = {**SAFETY_HEADERS, "Cache-Control": "no-store", **(headers or {})}
    return Response(dumps(body), status, headers, "application/json")


class EventStream(StreamingResponse):
    def __init__(self, events: AsyncGenerator[str], headers: Mapping[str, str] | None = None) -> None:
        # The last header stops nginx from holding events back.
        own = {**SAFETY_HEADERS, "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        super().__init__(events, headers={**own, **(headers or {})}, media_type="text/event-stream")
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Stop as soon as the client leaves, and close the source then rather than when it is collected."""
        async with aclosing(self._events):
            sides = [
                asyncio.create_task(side)
                for side in (self.stream_response(send), self.listen_for_disconnect(receive))
            ]
            try:
                done, _ = await asyncio.wait(sides, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for side in sides:
                    side.cancel()
                await asyncio.wait(sides)
        with suppress(OSError):
            done.pop().result()
