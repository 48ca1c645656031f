"""Every error, in the protocol's envelope."""

import json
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
from flue_workers.conversation.encoding import Json, present
from flue_workers.engine.validation import validation_refusal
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
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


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


def openai_error(refusal: Refusal) -> Json:
    """`refusal` as OpenAI's API would word it."""
    kind = _OPENAI_TYPES.get(refusal.status, "invalid_request_error")
    error = {
        "message": f"{refusal.message} {refusal.details}".strip(),
        "type": "server_error" if refusal.status >= 500 else kind,
        "code": refusal.type,
        "param": (refusal.meta or {}).get("param"),
    }
    return {"error": error}


def _openai_response(refusal: Refusal) -> Response:
    # OpenAI's SDKs retry a 409 unless they are told not to.
    no_retry = {"x-should-retry": "false"} if refusal.status == 409 else {}
    return json_response(openai_error(refusal), refusal.status, refusal.headers | no_retry)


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
        is_openai = scope["path"].removeprefix(scope.get("root_path", "")).startswith("/v1/")
        await (_openai_response if is_openai else error_response)(refusal)(scope, receive, send)
        return
    # A refused handshake would only be retried, so the socket is accepted in order to be closed.
    socket = WebSocket(scope, receive, send)
    await socket.accept()
    await socket.close(*close_frame(refusal))


def add_error_handlers(api: FastAPI, routers: Sequence[APIRouter]) -> None:
    """Turn FastAPI's own errors into refusals, which the middleware answers like any other."""
    routes = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]

    @api.exception_handler(RequestValidationError)
    async def invalid_body(request: Request, error: RequestValidationError) -> Response:
        refusal = validation_refusal(error.errors())
        body = getattr(request.scope.get("route"), "body_field", None)
        if body is not None and body.field_info.examples:
            refusal.details += f". A valid body: {' or '.join(map(json.dumps, body.field_info.examples))}"
        raise refusal

    @api.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        if error.status_code != 405:
            kind = "route_not_found" if error.status_code == 404 else "invalid_request"
            raise Refusal(error.status_code, kind, str(error.detail))
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        allowed = {
            method for route in routes if route.path_regex.match(path) for method in route.methods or ()
        }
        allow = ", ".join(sorted(allowed)) or "GET, HEAD"
        raise Refusal(405, "method_not_allowed", f"This path takes {allow}.", headers={"Allow": allow})
