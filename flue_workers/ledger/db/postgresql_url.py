"""Reads a PostgreSQL URL as libpq and hosted services write it.

asyncpg knows some of libpq's options, and hands any other to the server as a setting. The ones here are
neither, so they are taken out and acted on. An option that nobody knows is refused by the server, by name.
"""

import os
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from flue_workers.errors import SetupError

CONNECT_TIMEOUT = 3

_SWITCH = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}
#: libpq ignores those that a system lacks, too. macOS has another name for the first.
_TCP_OPTIONS = {
    "keepalives_idle": getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None),
    "keepalives_interval": getattr(socket, "TCP_KEEPINTVL", None),
    "keepalives_count": getattr(socket, "TCP_KEEPCNT", None),
    "tcp_user_timeout": getattr(socket, "TCP_USER_TIMEOUT", None),
}
_BINDING_NOTICE = (
    "FLUE_DATABASE_URL has channel_binding=require. The driver cannot bind channels, so the server is "
    "authenticated by its certificate and host name instead, as with sslmode=verify-full."
)

Options = dict[str, str]


@dataclass(frozen=True)
class PostgreSQLURL:
    #: Where it is, without any password.
    location: str
    #: For asyncpg, one for each host. Given them all at once, it would spend its whole time-out on the first.
    dsns: list[str]
    #: For each host. None is no limit.
    connect_timeout: float | None
    #: Whether to keep prepared statements. None leaves it to the connector.
    prepares: bool | None
    #: Arguments for `setsockopt`.
    socket_options: list[tuple[int, int, int]]
    #: Stands in for the URL's TLS options, if asyncpg cannot follow them.
    tls: ssl.SSLContext | None
    #: What the operator should know about how the URL was read.
    notice: str | None


def parse_url(url: str) -> PostgreSQLURL:
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    options = dict(parse_qsl(parts.query))
    # A standby, or a primary that has been demoted, could show the past and can store nothing.
    options.setdefault("target_session_attrs", "read-write")
    timeout = _take_number(options, "connect_timeout", CONNECT_TIMEOUT)
    prepares, socket_options = _take_prepares(options), _take_socket_options(options)
    binds_channel = _take_choice(options, "channel_binding", "disable", "prefer", "require") == "require"
    _take_choice(options, "gssencmode", "disable", "prefer")
    tls = _take_tls(options, binds_channel)
    return PostgreSQLURL(
        location=f"PostgreSQL at {hosts}{parts.path}",
        dsns=[
            f"postgresql://{login}{at}{host}{parts.path}?{urlencode(options)}" for host in hosts.split(",")
        ],
        connect_timeout=timeout if timeout > 0 else None,
        prepares=prepares,
        socket_options=socket_options,
        tls=tls,
        notice=_BINDING_NOTICE if binds_channel else None,
    )


def _take_prepares(options: Options) -> bool | None:
    is_pooled = _take_switch(options, "pgbouncer")
    prepares = _take_switch(options, "prepared_statements")
    return False if prepares is None and is_pooled else prepares


def _take_socket_options(options: Options) -> list[tuple[int, int, int]]:
    found = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, int(_take_switch(options, "keepalives") is not False))]
    for name, option in _TCP_OPTIONS.items():
        if (value := _take_number(options, name, 0)) > 0 and option is not None:
            found.append((socket.IPPROTO_TCP, option, value))
    return found


def _take_tls(options: Options, binds_channel: bool) -> ssl.SSLContext | None:
    """Channel binding and the system's authorities each call for a full check of the certificate."""
    if mode := options.pop("ssl", None):  # JDBC and SQLAlchemy write this.
        options.setdefault("sslmode", {"true": "require", "false": "disable"}.get(mode, mode))
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE")
    authorities = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    if binds_channel:
        if mode == "disable":
            raise _invalid("channel_binding=require needs TLS, which sslmode=disable turns off")
        options["sslmode"] = "verify-full"
    elif authorities != "system":
        return None
    elif mode not in (None, "verify-full"):
        raise _invalid(f"sslrootcert=system needs sslmode=verify-full, not {mode}")
    return _trusting_the_system(options) if authorities in (None, "system") else None


def _trusting_the_system(options: Options) -> ssl.SSLContext:
    for name in ("sslcrl", "ssl_min_protocol_version", "ssl_max_protocol_version"):
        if name in options:
            raise _invalid(f"{name} needs sslrootcert to name a file")
    context = ssl.create_default_context()
    context.set_alpn_protocols(["postgresql"])
    if certificate := options.get("sslcert") or os.environ.get("PGSSLCERT"):
        key = options.get("sslkey") or os.environ.get("PGSSLKEY")
        try:
            context.load_cert_chain(certificate, key, options.get("sslpassword", ""))
        except OSError as error:
            raise _invalid(f"sslcert or sslkey cannot be read: {error}") from None
    return context


def _take_choice(options: Options, name: str, *choices: str) -> str | None:
    if (value := options.pop(name, None)) not in (None, *choices):
        raise _invalid(f"{name} is {' or '.join(choices)}")
    return value


def _take_switch(options: Options, name: str) -> bool | None:
    if (value := options.pop(name, None)) is not None and value.lower() not in _SWITCH:
        raise _invalid(f"{name} is on or off")
    return None if value is None else _SWITCH[value.lower()]


def _take_number(options: Options, name: str, default: int) -> int:
    try:
        return int(options.pop(name, default))
    except ValueError:
        raise _invalid(f"{name} is a whole number") from None


def _invalid(rule: str) -> SetupError:
    return SetupError(f"In FLUE_DATABASE_URL, {rule}.")
