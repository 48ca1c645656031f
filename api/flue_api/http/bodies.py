"""Reads JSON from clients within the limits, refusing before it has read more than it must."""

import json
import math
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from flue_api.server import server_of
from flue_workers.errors import Refusal, invalid_request


class BoundedRoute(APIRoute):
    """Hands FastAPI a body that has already been checked."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def read_then_handle(request: Request) -> Response:
            return await handle(await _ReadRequest.of(request))

        return read_then_handle if self.body_field else handle


class _ReadRequest(Request):
    _raw = b""
    _parsed: Any = None

    @classmethod
    async def of(cls, request: Request) -> "_ReadRequest":
        limits, read = server_of(request).settings, cls(request.scope, request.receive)
        if raw := await _read(request, limits.max_body_bytes):
            if (
                request.headers.get("content-type", "").partition(";")[0].strip().lower()
                != "application/json"
            ):
                raise Refusal(415, "unsupported_media_type", "The body must be application/json.")
            read._raw, read._parsed = raw, parse_json(raw, limits.max_json_depth)
        return read

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> Any:
        return self._parsed


async def _read(request: Request, limit: int) -> bytes:
    too_large = Refusal(413, "payload_too_large", f"The body is larger than {limit} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    pieces, size = [], 0
    async for piece in request.stream():
        pieces.append(piece)
        if (size := size + len(piece)) > limit:
            raise too_large
    return b"".join(pieces)


def parse_json(raw: str | bytes, max_depth: int) -> Any:
    too_deep = f"JSON may nest at most {max_depth} levels deep."
    try:
        value = json.loads(raw, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise invalid_request(too_deep) from None
    except ValueError as error:
        raise Refusal(400, "invalid_json", "The body is not valid JSON.", str(error)[:200]) from None
    level = [value]
    for _ in range(max_depth + 1):
        containers = [each for each in level if isinstance(each, list | dict)]
        if not containers:
            return value
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    raise invalid_request(too_deep)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number
