"""The ledger on SQLite, for one machine.

A transaction runs whole in a thread, so a blocked event loop never holds the file's write lock.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.db.database import Database, T, Verb
from flue_workers.ledger.db.query import Flavour
from flue_workers.ledger.db.transaction import Row, Transaction

_BUSY_TIMEOUT = 15
_READERS = 2
_PRIMARY_CODE = 0xFF


class _Transaction(Transaction):
    flavour = Flavour(SQLiteDialect_pysqlite(paramstyle="qmark"))

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection

    def _fetch(self, sql: str, values: list[Any]) -> Sequence[Row]:
        return self._connection.execute(sql, values).fetchall()

    def _execute_many(self, sql: str, values: list[list[Any]]) -> None:
        self._connection.executemany(sql, values)


class SQLite(Database):
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.location = f"SQLite at {path}"
        self._path = path
        self._clock = clock
        self._writer = ThreadPoolExecutor(1, "ledger-writer")
        self._readers = ThreadPoolExecutor(_READERS, "ledger-reader")
        self._connections: dict[int, sqlite3.Connection] = {}

    async def write(self, verb: Verb[T]) -> T:
        return await self._in_thread(self._writer, lambda: self._transact(verb))

    async def read(self, verb: Verb[T]) -> T:
        return await self._in_thread(self._readers, lambda: verb(_Transaction(self._connection())))

    write_statement = write

    async def alter(self, change: Callable[[Connection], None]) -> None:
        def run() -> None:
            engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)
            with engine.connect() as connection:
                # SQLite alters a table by copying it and dropping the old one, which must not cascade.
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                change(connection)
                connection.commit()

        await self._in_thread(self._writer, run)

    async def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        while self._connections:
            self._connections.popitem()[1].close()

    async def _in_thread(self, threads: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, work)
        except sqlite3.DatabaseError as error:
            # The other two codes are faults in a statement, which waiting would not cure.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & _PRIMARY_CODE
            if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT):
                raise
            raise LedgerUnavailable(f"{self.location}: {error}") from error

    def _transact(self, verb: Verb[T]) -> T:
        connection = self._connection()
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            return _Transaction(connection).run(verb)

    def _connection(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = self._connect()
            self._connections[thread].row_factory = sqlite3.Row
        return self._connections[thread]

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path,
            timeout=_BUSY_TIMEOUT,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        connection.create_function("flue_now", 0, self._clock)
        connection.execute("PRAGMA foreign_keys = ON")
        _switch_to_wal(connection)
        connection.execute("PRAGMA synchronous = FULL")
        return connection


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # When processes race to create the file, this statement fails at once instead of waiting its turn.
    give_up_at = time.monotonic() + _BUSY_TIMEOUT
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & _PRIMARY_CODE != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.01)
