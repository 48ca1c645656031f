"""The ledger on PostgreSQL. It keeps no session state, so a transaction pooler can stand in between."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import asyncpg
from sqlalchemy import Connection, NullPool, func, select
from sqlalchemy.util import greenlet_spawn

from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.db.database import Database, T, Verb
from flue_workers.ledger.db.postgresql_connector import CONNECT_TIMEOUT, Connector
from flue_workers.ledger.db.postgresql_transaction import PostgreSQLTransaction

_STATEMENT_TIMEOUT = 30
_TRIES = 4
_MIGRATION_LOCK = 0x666C7565

_CONNECTION_ERRORS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidTransactionStateError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
)


class _Repeatable(LedgerUnavailable):
    """The connection broke, or lost a deadlock, at a point where trying again is safe."""


class PostgreSQL(Database):
    def __init__(self, url: str, *, connections: int, lease: float) -> None:
        parts = urlsplit(url)
        self.location = f"PostgreSQL at {parts.netloc.rpartition('@')[2]}{parts.path}"
        self._connector = Connector(url)
        self._connections = connections
        # These skip locked instances, so a burst is served sooner by a few warm connections than by new ones.
        self._statement_lanes = asyncio.Semaphore(math.ceil(connections / 3))
        self._pool: asyncpg.Pool[asyncpg.Record] | None = None
        # A frozen process must not keep its row locks for longer than it keeps its claims.
        self._begin = f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = {round(lease * 1000)}"

    async def write(self, verb: Verb[T]) -> T:
        return await self._retrying(verb, in_transaction=True)

    async def read(self, verb: Verb[T]) -> T:
        return await self._retrying(verb, in_transaction=False)

    async def write_statement(self, verb: Verb[T]) -> T:
        try:
            async with asyncio.timeout(_STATEMENT_TIMEOUT):
                await self._statement_lanes.acquire()
        except TimeoutError:
            raise LedgerUnavailable(f"{self.location}: no answer") from None
        try:
            return await self._retrying(verb, in_transaction=False)
        finally:
            self._statement_lanes.release()

    async def alter(self, change: Callable[[Connection], None]) -> None:
        # It brings in the ORM, which is large, and most starts have nothing to migrate.
        from sqlalchemy.ext.asyncio import create_async_engine

        engine = create_async_engine(
            "postgresql+asyncpg://",
            poolclass=NullPool,
            connect_args={
                "async_creator_fn": self._connector.connect_unprepared,
                # A named statement would stay behind on a pooler's session, and clash with the next.
                "prepared_statement_cache_size": 0,
                "prepared_statement_name_func": lambda: "",
            },
        )
        async with engine.begin() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            await connection.run_sync(change)

    async def close(self) -> None:
        if pool := self._pool:
            self._pool = None
            with suppress(TimeoutError):
                await asyncio.wait_for(pool.close(), CONNECT_TIMEOUT)

    async def _retrying(self, verb: Verb[T], *, in_transaction: bool) -> T:
        for _ in range(_TRIES - 1):
            with suppress(_Repeatable):
                return await self._run(verb, in_transaction)
        return await self._run(verb, in_transaction)

    async def _run(self, verb: Verb[T], in_transaction: bool) -> T:
        async with self._connection() as connection:
            try:
                if in_transaction:
                    await connection.execute(self._begin)
                result: T = await greenlet_spawn(PostgreSQLTransaction(connection).run, verb)
            except TimeoutError:
                raise
            except (*_CONNECTION_ERRORS, asyncpg.DeadlockDetectedError) as error:
                raise _Repeatable(f"{self.location}: {error}") from error
            if in_transaction:
                await connection.execute("COMMIT")
            return result

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        try:
            pool = self._pool or await self._open()
            # The pool's own time-out would cost a task for each use.
            async with asyncio.timeout(_STATEMENT_TIMEOUT):
                connection = await pool.acquire()
            try:
                yield connection
            except Exception:
                with suppress(*_CONNECTION_ERRORS):
                    if connection.is_in_transaction():
                        await connection.execute("ROLLBACK", timeout=CONNECT_TIMEOUT)
                raise
            except BaseException:
                # Cancelled in mid-statement. Closing is the one rollback that cannot block.
                with suppress(asyncpg.InterfaceError):
                    connection.terminate()
                raise
            finally:
                with suppress(*_CONNECTION_ERRORS):
                    await pool.release(connection, timeout=CONNECT_TIMEOUT)
        except _CONNECTION_ERRORS as error:
            raise LedgerUnavailable(f"{self.location}: {str(error) or 'no answer'}") from error

    async def _open(self) -> "asyncpg.Pool[asyncpg.Record]":
        # With no minimum size this connects to nothing and never yields, so callers cannot race here.
        self._pool = await asyncpg.create_pool(
            connect=self._connector.connect,
            min_size=0,
            max_size=self._connections,
            command_timeout=_STATEMENT_TIMEOUT,
            reset=_keep_session,
        )
        return self._pool


async def _keep_session(connection: object) -> None:
    """The pool's own reset would cost a round trip, and there is nothing to reset."""
