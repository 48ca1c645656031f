"""Shows the app each request as its client made it, if a trusted proxy says how that was."""

import ipaddress
import re
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

_HOST = re.compile(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?")
_PREFIX = re.compile(r"(/[A-Za-z0-9._~-]+)+")


class Forwarding:
    """Reads X-Forwarded-Host and -Prefix, and leaves -For and -Proto to uvicorn's middleware."""

    def __init__(self, app: ASGIApp, trusted: Sequence[str]) -> None:
        self._app = app
        self._proxied: ASGIApp = ProxyHeadersMiddleware(app, list(trusted))  # type: ignore[arg-type,assignment]
        self._networks = [ipaddress.ip_network(each) for each in trusted]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (client := scope.get("client")) and self._trusts(client[0]):
            await self._proxied(_with_forwarded_host_and_prefix(scope), receive, send)
        else:
            await self._app(scope, receive, send)

    def _trusts(self, peer: str) -> bool:
        address = ipaddress.ip_address(peer)
        return any(address in network for network in self._networks)


def _with_forwarded_host_and_prefix(scope: Scope) -> Scope:
    headers = Headers(scope=scope)
    host, prefix = (
        headers.get(name, "").partition(",")[0].strip().rstrip("/")
        for name in ("x-forwarded-host", "x-forwarded-prefix")
    )
    if _HOST.fullmatch(host):
        others = [pair for pair in scope["headers"] if pair[0] != b"host"]
        scope["headers"] = [(b"host", host.encode()), *others]
    if _PREFIX.fullmatch(prefix):
        scope["root_path"] = prefix
        scope["path"] = prefix + scope["path"]
        scope["raw_path"] = prefix.encode() + scope["raw_path"]
    return scope
