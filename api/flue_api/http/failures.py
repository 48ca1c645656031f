"""Every error, in the protocol's envelope."""

import logging
from collections.abc import Sequence

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from flue_api.http.responses import json_response
from flue_workers.conversation.encoding import present
from flue_workers.errors import (
    InstanceDeleted,
    LedgerUnavailable,
    Refusal,
    SetupError,
    invalid_request,
    stream_not_found,
)
from flue_workers.ids import new_id

log = logging.getLogger(__name__)

_LONGEST_CLOSE_REASON = 123


def refusal_for(error: Exception) -> Refusal:
    """What the client is told. Anything unexpected is logged, and the client gets only a reference to it."""
    match error:
        case Refusal():
            return error
        case InstanceDeleted():
            return stream_not_found()
        case ClientDisconnect():
            return invalid_request("The request was cut off.")
        case LedgerUnavailable() | SetupError():
            log.warning("%s", error)
            details = "Try again, with the same idempotencyKey if you are sending."
            return Refusal(
                503,
                "runtime_unavailable",
                "The ledger is not available.",
                details,
                headers={"Retry-After": "1"},
            )
    ref = new_id("err")
    log.error("A request failed (%s).", ref, exc_info=error)
    details = f"The server's log has the cause under {ref}."
    return Refusal(500, "internal_error", "The server failed.", details, headers={"flue-error-ref": ref})


def error_response(refusal: Refusal) -> Response:
    error = present(
        type=refusal.type,
        message=refusal.message,
        details=refusal.details,
        meta=refusal.meta,
        ref=refusal.headers.get("flue-error-ref"),
    )
    return json_response({"error": error}, refusal.status, refusal.headers)


def close_frame(refusal: Refusal) -> tuple[int, str]:
    """The `agents` client stops for good on 4000-4999, and tries again on any other code."""
    code = (
        1013
        if refusal.status in (429, 503)
        else 4000 + refusal.status
        if 400 <= refusal.status < 500
        else 1011
    )
    return code, close_reason(refusal.message)


def close_reason(text: str) -> str:
    """As much of `text` as a close frame can hold."""
    return text.encode(errors="replace")[:_LONGEST_CLOSE_REASON].decode(errors="ignore")


async def refuse(refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        await error_response(refusal)(scope, receive, send)
        return
    # A refused handshake would only be retried, so the socket is accepted in order to be closed.
    socket = WebSocket(scope, receive, send)
    await socket.accept()
    await socket.close(*close_frame(refusal))


def add_error_handlers(api: FastAPI, routers: Sequence[APIRouter]) -> None:
    routes = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]

    @api.exception_handler(RequestValidationError)
    async def invalid_body(_: Request, error: RequestValidationError) -> Response:
        # The input itself is left out: it may be huge.
        problems = [
            f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg'][:200]}" for each in error.errors()[:5]
        ]
        return error_response(
            invalid_request(f"The request is not valid: {problems[0]}", "; ".join(problems))
        )

    @api.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        if error.status_code != 405:
            kind = "route_not_found" if error.status_code == 404 else "invalid_request"
            return error_response(Refusal(error.status_code, kind, str(error.detail)))
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        allowed = {
            method for route in routes if route.path_regex.match(path) for method in route.methods or ()
        }
        allow = ", ".join(sorted(allowed)) or "GET, HEAD"
        return error_response(
            Refusal(405, "method_not_allowed", f"This path takes {allow}.", headers={"Allow": allow})
        )
