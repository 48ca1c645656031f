"""Opens connections to PostgreSQL, directly or through a pooler such as PgBouncer."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

import asyncpg

from flue_workers.errors import SetupError

CONNECT_TIMEOUT = 3
_CACHED_STATEMENTS = 256
_CHOICES = {None: None, "on": True, "off": False}


class Connector:
    """Keeps prepared statements unless it finds a pooler, whose next transaction may be on another session.

    `prepared_statements=on` or `off` in the URL's query decides instead.
    """

    def __init__(self, url: str) -> None:
        address, _, query = url.partition("?")
        options = dict(parse_qsl(query))
        choice = options.pop("prepared_statements", None)
        if choice not in _CHOICES:
            raise SetupError("In FLUE_DATABASE_URL, prepared_statements is on or off.")
        self._prepares = _CHOICES[choice]
        self._url = f"{address}?{urlencode(options)}" if options else address

    async def connect(self, *_: object, **options: Any) -> Any:
        """Takes the arguments that an asyncpg pool passes to its `connect`."""
        if self._prepares is None:
            self._prepares = await self._is_direct()
        return await self._open(_CACHED_STATEMENTS if self._prepares else 0, **options)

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

    async def _open(self, cached_statements: int, **options: Any) -> Any:
        try:
            return await asyncpg.connect(
                self._url, timeout=CONNECT_TIMEOUT, statement_cache_size=cached_statements, **options
            )
        except (
            asyncpg.ClientConfigurationError,
            asyncpg.SyntaxOrAccessError,
            asyncpg.CantChangeRuntimeParamError,
        ) as error:
            # asyncpg hands any option that it does not know to the server, as a setting.
            raise SetupError(f"FLUE_DATABASE_URL was refused: {error}.") from None
