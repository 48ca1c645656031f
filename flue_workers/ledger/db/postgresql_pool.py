"""A process's connections to PostgreSQL. When one goes bad, all that are as old are replaced.

A failover or a change in the network spoils them together, and finding that out one at a time takes minutes.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg

from flue_workers.ledger.db.postgresql_connector import Connector
from flue_workers.ledger.db.postgresql_url import CONNECT_TIMEOUT

#: What says that a connection is of no more use, and not that a statement was wrong.
CONNECTION_ERRORS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidTransactionStateError,  # Includes a write to a read-only server.
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
)
_LONGEST_WAIT = 30
_CANCELLATION_WAIT = 1
#: After a burst, connections go back to the server this soon, for other processes to use.
_IDLE_LIFETIME = 60


class Pool:
    def __init__(self, connector: Connector, size: int) -> None:
        self._connector = connector
        self._size = size
        self._pool: asyncpg.Pool[asyncpg.Record] | None = None
        self._distrust_before = 0.0

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Any]:
        """Rolls back whatever the block leaves unfinished."""
        pool = self._pool or await self._open()
        connection = await self._acquire(pool)
        # Taken now, because the pool cuts this proxy off from a connection that closes.
        opened_at, count_use, began = connection.opened_at, connection.count_use, time.monotonic()
        try:
            yield connection
        except CONNECTION_ERRORS as error:
            if opened_at > self._distrust_before:
                self._distrust_before = time.monotonic()
            try:
                if isinstance(error, TimeoutError):
                    await _wait_for_cancellation(connection)
            finally:
                _terminate(connection)
            raise
        except Exception:
            await _roll_back(connection)
            raise
        except BaseException:
            # Cancelled in mid-statement. Closing is the one rollback that cannot block.
            _terminate(connection)
            raise
        finally:
            count_use(time.monotonic() - began)
            with suppress(*CONNECTION_ERRORS):
                await pool.release(connection, timeout=CONNECT_TIMEOUT)

    async def close(self) -> None:
        if pool := self._pool:
            self._pool = None
            with suppress(TimeoutError):
                await asyncio.wait_for(pool.close(), CONNECT_TIMEOUT)

    async def _acquire(self, pool: "asyncpg.Pool[asyncpg.Record]") -> Any:
        # The pool's own time-out would cost a task for each use.
        async with asyncio.timeout(_LONGEST_WAIT):
            while True:
                connection: Any = await pool.acquire()
                if connection.opened_at > self._distrust_before:
                    return connection
                # `Pool.expire_connections` would close it politely, and wait for a server that has gone.
                connection.terminate()

    async def _open(self) -> "asyncpg.Pool[asyncpg.Record]":
        # With no minimum size this connects to nothing and never yields, so callers cannot race here.
        self._pool = await asyncpg.create_pool(
            connect=self._connector.connect,
            min_size=0,
            max_size=self._size,
            max_inactive_connection_lifetime=_IDLE_LIFETIME,
            reset=_reset,
        )
        return self._pool


async def _wait_for_cancellation(connection: Any) -> None:
    """asyncpg asks the server to cancel a statement that timed out, unless the connection is closed first.

    Without that, sessions that wait for a lock would pile up on the server.
    """
    with suppress(*CONNECTION_ERRORS, asyncpg.PostgresError):
        async with asyncio.timeout(_CANCELLATION_WAIT):
            await connection.execute("ROLLBACK")


async def _roll_back(connection: Any) -> None:
    try:
        if connection.is_in_transaction():
            await connection.execute("ROLLBACK", timeout=CONNECT_TIMEOUT)
    except CONNECTION_ERRORS:
        _terminate(connection)


def _terminate(connection: Any) -> None:
    with suppress(asyncpg.InterfaceError):  # The pool has already taken back one that was closed.
        connection.terminate()


async def _reset(connection: Any) -> None:
    """The pool's own reset would cost a round trip each time, to clear state that no verb leaves."""
    await connection.discard_old_plans()
