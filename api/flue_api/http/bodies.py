"""Reads JSON from clients within the limits, refusing before it has read more than it must."""

import json
import math
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from flue_api.server import server_of
from flue_workers.errors import Refusal, invalid_request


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
    _parsed: Any = None

    async def read(self, *, as_json: bool) -> None:
        """A route with no use for a body reads it too, or it would act and then be answered with 413."""
        limits = server_of(self).settings
        try:
            raw = await self.body()
        except HTTPException:
            # FastAPI's body limit. It replaces any response made inside it, but lets an exception out.
            message = f"The body is larger than {limits.max_body_bytes} bytes."
            raise Refusal(413, "payload_too_large", message) from None
        if raw and as_json:
            if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
                raise Refusal(415, "unsupported_media_type", "The body must be application/json.")
            self._parsed = parse_json(raw, limits.max_json_depth)

    async def json(self) -> Any:
        return self._parsed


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
