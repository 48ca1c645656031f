"""Reads a request's body within the limits, refusing before it has read more than it must."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from flue_api.http.json_input import ValueCounter, parse_json
from flue_api.server import server_of
from flue_workers.errors import Refusal, invalid_request

#: Far more than any route reads. Pydantic would build an error for each unknown one.
_MAX_FIELDS = 200


class JsonRoute(APIRoute):
    """Reads and parses the body before FastAPI does, so that a bad one gets the protocol's error."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, takes_body = super().get_route_handler(), self.body_field is not None

        async def read_then_handle(request: Request) -> Response:
            parsed = _ParsedRequest(request.scope, request.receive)
            await parsed.read(as_json=takes_body)
            return await handle(parsed)

        return read_then_handle


class _ParsedRequest(Request):
    _raw = b""
    _parsed: Any = None

    async def read(self, *, as_json: bool) -> None:
        """A route with no use for a body reads it too, or it would act and then be answered with 413."""
        limits, pieces = server_of(self).settings, []
        values = ValueCounter(limits.max_json_values)
        try:
            async for piece in self.stream():
                if piece and as_json:
                    values.feed(piece)
                    pieces.append(piece)
        except HTTPException:
            # FastAPI's body limit. It replaces any response made inside it, but lets an exception out.
            message = f"The body is larger than {limits.max_body_bytes} bytes."
            raise Refusal(413, "payload_too_large", message) from None
        if pieces:
            if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
                details = "Send `Content-Type: application/json`, as `curl --json` does."
                raise Refusal(415, "unsupported_media_type", "The body must be application/json.", details)
            self._raw = b"".join(pieces)
            pieces.clear()
            self._parsed = parse_json(self._raw, limits.max_json_depth)
            if isinstance(self._parsed, dict) and len(self._parsed) > _MAX_FIELDS:
                raise invalid_request(f"A body has at most {_MAX_FIELDS} fields.")

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> Any:
        return self._parsed
