"""Opens connections to a PostgreSQL primary, directly or through a pooler such as PgBouncer."""

import asyncio
import socket
import time
from typing import Any

import asyncpg

from flue_workers.errors import SetupError
from flue_workers.ledger.db.postgresql_url import CONNECT_TIMEOUT, PostgreSQLURL

_CACHED_STATEMENTS = 256
#: Seconds of a connection's use.
_PLAN_LIFETIME = 2.0


class Connection(asyncpg.Connection):
    """asyncpg offers a connection's socket only to its constructor."""

    def __init__(self, protocol: Any, transport: asyncio.Transport, *args: Any) -> None:
        super().__init__(protocol, transport, *args)
        self.socket = transport.get_extra_info("socket")
        self.opened_at = time.monotonic()
        self._used_for = 0.0

    def count_use(self, seconds: float) -> None:
        self._used_for += seconds

    async def discard_old_plans(self) -> None:
        """The server keeps a plan until its table is next analysed, however much that has grown meanwhile.

        A plan made for an empty table scans all of it, which makes a burst quadratic. Counting time in use
        bounds both what such a plan can waste and the share of time that goes into planning again.
        """
        if self._used_for >= _PLAN_LIFETIME:
            self._used_for = 0
            await self.execute("DISCARD PLANS")


class Connector:
    """Keeps prepared statements unless it finds a pooler, which moves transactions between sessions."""

    def __init__(self, url: PostgreSQLURL) -> None:
        self._url = url
        self._prepares = url.prepares
        #: The host that last worked comes first.
        self._dsns = url.dsns

    async def connect(self, *_: object, **__: object) -> Any:
        """Ignores the arguments that an asyncpg pool passes to its `connect`."""
        if self._prepares is None:
            self._prepares = await self._is_direct()
        return await self._open(_CACHED_STATEMENTS if self._prepares else 0)

    async def connect_unprepared(self) -> Any:
        return await self._open(0)

    async def _is_direct(self) -> bool:
        """A pooler greets its clients with a made-up process id."""
        connection = await self.connect_unprepared()
        try:
            pid = await connection.fetchval("SELECT pg_backend_pid()", timeout=CONNECT_TIMEOUT)
            return bool(pid == connection.get_server_pid())
        finally:
            connection.terminate()

    async def _open(self, cached_statements: int) -> Connection:
        *others, last = self._dsns
        for dsn in others:
            try:
                return await self._open_at(dsn, cached_statements)
            except (OSError, asyncpg.CannotConnectNowError):
                continue
        return await self._open_at(last, cached_statements)

    async def _open_at(self, dsn: str, cached_statements: int) -> Connection:
        try:
            connection = await asyncpg.connect(
                dsn,
                ssl=self._url.tls,
                timeout=self._url.connect_timeout,  # type: ignore[arg-type]
                statement_cache_size=cached_statements,
                connection_class=Connection,
            )
        except asyncpg.TargetServerAttributeNotMatched:
            raise ConnectionError("it is read-only") from None
        except (
            asyncpg.ClientConfigurationError,
            asyncpg.SyntaxOrAccessError,
            asyncpg.CantChangeRuntimeParamError,
        ) as error:
            raise SetupError(f"FLUE_DATABASE_URL was refused: {error}.") from None
        self._dsns = [dsn, *(each for each in self._dsns if each != dsn)]
        if connection.socket.family != socket.AF_UNIX:
            for option in self._url.socket_options:
                connection.socket.setsockopt(*option)
        return connection
