"""The ledger on PostgreSQL. It keeps no session state, so a transaction pooler can stand in between."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

import asyncpg
from sqlalchemy import Connection, NullPool, func, select
from sqlalchemy.util import greenlet_spawn

from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.db.database import Database, T, Verb
from flue_workers.ledger.db.postgresql_connector import Connector
from flue_workers.ledger.db.postgresql_pool import CONNECTION_ERRORS, Pool
from flue_workers.ledger.db.postgresql_transaction import PostgreSQLTransaction
from flue_workers.ledger.db.postgresql_url import parse_url
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.patience import Patience

#: A slow verb and a connection that has gone silent look alike. So the first try is cut short, and a verb
#: that was merely slow gets its time on the next, on a new connection.
_FIRST_PATIENCE, _FULL_PATIENCE = 5, 30
_TRIES = 4
_MIGRATION_LOCK = 0x666C7565
_READ_ONLY = Query(select(func.current_setting("transaction_read_only").label("read_only")))


class PostgreSQL(Database):
    def __init__(self, url: str, *, connections: int, lease: float) -> None:
        parsed = parse_url(url)
        self.location = parsed.location
        self.notice = parsed.notice
        self._connector = Connector(parsed)
        self._pool = Pool(self._connector, connections)
        # These skip locked instances, so a burst is served sooner by a few warm connections than by new ones.
        self._statement_lanes = asyncio.Semaphore(math.ceil(connections / 3))
        # A frozen process must not keep its row locks for longer than it keeps its claims.
        self._begin = f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = {round(lease * 1000)}"

    async def write(self, verb: Verb[T]) -> T:
        return await self._retrying(verb, in_transaction=True)

    async def read(self, verb: Verb[T]) -> T:
        return await self._retrying(verb, in_transaction=False)

    async def write_statement(self, verb: Verb[T]) -> T:
        try:
            async with asyncio.timeout(_FULL_PATIENCE):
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

    async def check_writable(self) -> None:
        await self.read(_refuse_if_read_only)

    async def close(self) -> None:
        await self._pool.close()

    async def _retrying(self, verb: Verb[T], *, in_transaction: bool) -> T:
        patience, tries = _FIRST_PATIENCE, 0
        while True:
            tries, is_repeatable = tries + 1, False
            try:
                async with self._pool.connection() as connection, Patience(patience):
                    is_repeatable = True
                    if in_transaction:
                        await connection.execute(self._begin)
                    result: T = await greenlet_spawn(PostgreSQLTransaction(connection).run, verb)
                    if in_transaction:
                        is_repeatable = False  # A commit that goes unanswered may have been applied.
                        await _commit(connection)
                    return result
            except (*CONNECTION_ERRORS, asyncpg.DeadlockDetectedError) as error:
                if isinstance(error, TimeoutError):
                    is_repeatable &= patience == _FIRST_PATIENCE
                    patience = _FULL_PATIENCE
                if not is_repeatable or tries == _TRIES:
                    raise LedgerUnavailable(f"{self.location}: {str(error) or 'no answer'}") from error


async def _commit(connection: Any) -> None:
    try:
        await connection.execute("COMMIT")
    except asyncio.CancelledError:
        # Closed before asyncpg can cancel it. Cancelling a commit's wait for a standby would show readers
        # rows that a failover could still lose.
        connection.terminate()
        raise


def _refuse_if_read_only(tx: Transaction) -> None:
    """Fails as a write would, so that the connections are replaced in the same way."""
    if tx.rows(_READ_ONLY)[0]["read_only"] == "on":
        raise ConnectionError("it is read-only")
