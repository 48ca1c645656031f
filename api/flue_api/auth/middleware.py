"""Every request passes through here: all but a few public paths need a credential.

Paths to instances nest without limit and may hold encoded slashes, which a router cannot match.
So the address is read from the raw path here, and the router is shown `/agents/_/_` and what follows.
"""

from contextlib import suppress
from urllib.parse import quote

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from flue_api.http.failures import refusal_for, refuse
from flue_api.http.spelling import with_defined_names
from flue_api.server import Server
from flue_workers.address import Address

_PUBLIC = ("/healthz", "/readyz", "/docs", "/openapi.json", "/console")


class AuthMiddleware:
    def __init__(self, app: ASGIApp, server: Server) -> None:
        self._app = app
        self._server = server

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        has_responded = False

        async def tracked_send(message: Message) -> None:
            nonlocal has_responded
            has_responded = True
            await send(message)

        try:
            await self._app(await self._authenticated(scope), receive, tracked_send)
        except Exception as error:
            refusal = refusal_for(error)
            if not has_responded:
                with suppress(WebSocketDisconnect):
                    await refuse(refusal, scope, receive, send)

    async def _authenticated(self, scope: Scope) -> Scope:
        """`scope` with the credential's `Access` and, for an instance's path, its `Address`."""
        prefix, raw_path = _split_prefix(scope)
        if raw_path == "/" or "/" + raw_path.split("/")[1] in _PUBLIC:
            return scope
        await self._server.prepare()
        access = await self._server.credentials.authenticate(HTTPConnection(scope))
        scope = {**scope, "flue.access": access}
        if scope["path"].removeprefix(prefix).startswith("/agents/"):
            address, rest = Address.split(access.principal.tenant, raw_path)
            address.check_depth(self._server.settings.max_depth)
            address = with_defined_names(address, self._server.runtime.app.agents)
            rest = rest[:-1] if rest[-1:] == [""] else rest
            path = "/".join([f"{prefix}/agents/_/_", *(quote(segment, safe="") for segment in rest)])
            scope |= {"flue.address": address, "flue.raw_path": prefix + raw_path, "path": path}
        return scope


def _split_prefix(scope: Scope) -> tuple[str, str]:
    """The prefix under which this app is mounted, and the still-encoded path after it."""
    prefix = scope.get("root_path", "")
    raw = quote(scope.get("raw_path") or scope["path"], safe="%/:@!$&'()*+,;=~")
    if prefix and scope["path"].startswith(prefix):
        raw = "/" + "/".join(raw.split("/")[prefix.count("/") + 1 :])
    return prefix, raw if raw.startswith("/") else f"/{raw}"
