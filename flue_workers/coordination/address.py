"""Reads FLUE_REDIS_URL, as redis-py or Celery would write it, so that both reach the same server alike."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from redis.asyncio import Connection, SSLConnection, UnixDomainSocketConnection
from redis.asyncio.connection import parse_url

from flue_workers.errors import SetupError

_SENTINEL_PORT = 26379
#: What `parse_url` may give that is no argument of a connection.
_POOL_OPTIONS = ("connection_class", "max_connections")
_CERTIFICATE_CHECKS = ("required", "optional", "none")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


class Sentinels(NamedTuple):
    hosts: list[tuple[str, int]]
    master_name: str
    #: How to connect to the Sentinels themselves, which have their own login.
    options: dict[str, Any]


@dataclass(frozen=True)
class RedisAddress:
    #: Where it is, without any password.
    location: str
    #: Arguments for redis-py's connection class. With Sentinels, they have no host or port.
    options: dict[str, Any]
    uses_tls: bool
    sentinels: Sentinels | None = None

    @property
    def connection_class(self) -> type[Connection | UnixDomainSocketConnection]:
        if "path" in self.options:
            return UnixDomainSocketConnection
        return SSLConnection if self.uses_tls else Connection

    @property
    def tls_options(self) -> dict[str, Any]:
        return _tls_options(self.options)


def parse_address(url: str) -> RedisAddress:
    try:
        address = _parse_sentinels(url) if url.startswith("sentinel://") else _parse_server(url)
    except ValueError:
        # The library's words may quote a part of the password.
        raise _invalid(
            "Give it a redis://, rediss://, unix:// or sentinel:// URL, "
            "and percent-encode any / ? # @ in its password"
        ) from None
    if address.tls_options and not address.uses_tls:
        switch = "ssl=true" if address.sentinels else "rediss://"
        raise _invalid(f"It has {next(iter(address.tls_options))}, which needs {switch}")
    try:
        address.connection_class(**address.options)
    except TypeError as error:
        raise _invalid(f"redis-py has no option {str(error).rpartition(' ')[2]}") from None
    return address


def _parse_server(url: str) -> RedisAddress:
    if url.startswith("redis+socket://"):
        url = "unix" + url.removeprefix("redis+socket").replace("virtual_host=", "db=")
    parts, options = urlsplit(url), dict(parse_url(url))
    for name in _POOL_OPTIONS:
        options.pop(name, None)
    location = f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}"
    uses_tls = parts.scheme == "rediss"
    return RedisAddress(location, _with_tls(options) if uses_tls else options, uses_tls)


def _parse_sentinels(url: str) -> RedisAddress:
    """One URL for each Sentinel, joined by semicolons. The login, database and query may be on any."""
    hosts: list[tuple[str, int]] = []
    options: dict[str, Any] = {}
    for each in url.removeprefix("sentinel://").split(";sentinel://"):
        options |= parse_url(f"redis://{each}")
        hosts.append((options.pop("host", "localhost"), options.pop("port", _SENTINEL_PORT)))
    if not (master_name := options.pop("master_name", None)):
        raise _invalid("Name the Sentinels' primary, as in ?master_name=mymaster")
    if (uses_tls := _TRUTHS.get(options.pop("ssl", "false").lower())) is None:
        raise _invalid("ssl is true or false")
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    if uses_tls:
        options = _with_tls(options)
        own |= {"ssl": True, **_tls_options(options)}
    places = ", ".join(f"{host}:{port}" for host, port in hosts)
    location = f"Redis {master_name!r} of the Sentinels at {places}"
    return RedisAddress(location, options, uses_tls, Sentinels(hosts, master_name, own))


def _with_tls(options: dict[str, Any]) -> dict[str, Any]:
    """The checks are spelled out, because kombu makes none unless it is told to."""
    check = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if check not in _CERTIFICATE_CHECKS:
        raise _invalid(f"ssl_cert_reqs is one of {', '.join(_CERTIFICATE_CHECKS)}")
    return {"ssl_check_hostname": check != "none", **options, "ssl_cert_reqs": check}


def _tls_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name.startswith("ssl_")}


def _invalid(cure: str) -> SetupError:
    return SetupError(f"FLUE_REDIS_URL is not valid. {cure}.")
