"""Guards for requests that carry no secret of their own, and that a web page could therefore forge."""

import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from flue_workers.errors import Refusal

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def require_local(connection: HTTPConnection) -> None:
    """The Host check stops a page that has pointed its own name at this machine."""
    headers, client = connection.headers, connection.client
    is_local = is_loopback(_hostname(headers.get("host", ""))) and not any(
        name in headers for name in _PROXY_HEADERS
    )
    if not is_local or (client is not None and not is_loopback(client.host)):
        raise Refusal(
            403, "forbidden", "With no credential set, only local requests are served.", "Set FLUE_TOKEN."
        )


def require_known_origin(connection: HTTPConnection, allowed: Sequence[str]) -> None:
    origin = connection.headers.get("origin")
    if (
        origin is not None
        and origin not in allowed
        and origin.partition("://")[2] != connection.headers.get("host")
    ):
        raise Refusal(
            403, "forbidden", "Requests from this origin are not allowed.", "Add it to FLUE_CORS_ORIGINS."
        )


def _hostname(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
