"""Lets a verb, which is a plain function, wait for an asyncpg connection. It must run in a greenlet."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.util import await_

from flue_workers.ledger.db.query import Flavour
from flue_workers.ledger.db.transaction import Row, Transaction


class PostgreSQLTransaction(Transaction):
    flavour = Flavour(PGDialect_asyncpg())  # type: ignore[no-untyped-call]

    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection = connection

    def _fetch(self, sql: str, values: list[Any]) -> Sequence[Row]:
        rows: Sequence[Row] = await_(self._connection.fetch(sql, *values))
        return rows

    def _execute_many(self, sql: str, values: list[list[Any]]) -> None:
        await_(self._connection.executemany(sql, values))
