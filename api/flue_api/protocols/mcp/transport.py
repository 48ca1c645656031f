"""Hands one HTTP request to the official server package."""

from collections.abc import Awaitable, Callable
from functools import cache
from importlib.metadata import version
from typing import Any, TypeVar

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from flue_api.http.failures import refusal_for
from flue_api.protocols.mcp import tasks, tools

Params = TypeVar("Params")
Handler = Callable[[ServerRequestContext[Any], Params], Awaitable[Any]]


class McpResponse(Response):
    def __init__(self, body: bytes) -> None:
        """`body` is the request's, which has been read and checked against the server's limits."""
        super().__init__()
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._size = len(body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        # One manager for each request, because a mounted API has no lifespan to hold one open.
        manager = StreamableHTTPSessionManager(
            _server(), stateless=True, max_request_body_size=self._size + 1
        )
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)


@cache
def _server() -> Server[Any]:
    server: Server[Any] = Server(
        "flue-workers",
        version=version("flue-workers"),
        # No tool takes an argument in a header, so the server need not list them all before each call.
        get_tool_input_schema=lambda _: None,
        on_list_tools=_refusing(tools.list_tools),
        on_call_tool=_refusing(tools.call_tool),
    )
    server.extensions[tasks.EXTENSION] = {}
    for method, handler in tasks.METHODS:
        server.add_method(method, _refusing(handler))
    return server


def _refusing(handler: Handler[Params]) -> Handler[Params]:
    """The package would send a client the text of some exceptions."""

    async def handle(context: ServerRequestContext[Any], params: Params) -> Any:
        try:
            return await handler(context, params)
        except MCPError:
            raise
        except Exception as error:
            refusal = refusal_for(error)
            code = INTERNAL_ERROR if refusal.status >= 500 else INVALID_PARAMS
            raise MCPError(
                code, f"{refusal.message} {refusal.details}".strip(), {"type": refusal.type}
            ) from None

    return handle
