"""Runs a verb on an asyncpg connection, in few round trips."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Table
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.util import await_, greenlet_spawn

from flue_workers.ledger.db.database import T, Verb
from flue_workers.ledger.db.transaction import Flavour, Query, Row, Transaction


class PostgreSQLTransaction(Transaction):
    """Holds changes back until the next read, and then sends them as one statement.

    The parts of one statement cannot see each other's rows, so it has at most one for each table.
    """

    flavour = Flavour(PGDialect_asyncpg())  # type: ignore[no-untyped-call]

    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection = connection
        self._held: dict[Table, tuple[str, list[Any]]] = {}

    async def run(self, verb: Verb[T]) -> T:
        result = await greenlet_spawn(verb, self)
        await self._send_held()
        return result

    def change(self, table: Table, query: Query, /, **parameters: Any) -> None:
        if table in self._held:
            await_(self._send_held())
        self._held[table] = query.bind(self.flavour, parameters)

    def _fetch(self, sql: str, values: list[Any]) -> Sequence[Row]:
        if self._held:
            await_(self._send_held())
        rows: Sequence[Row] = await_(self._connection.fetch(sql, *values))
        return rows

    async def _send_held(self) -> None:
        if held := list(self._held.values()):
            self._held = {}
            sql = _combined(tuple((sql, len(values)) for sql, values in held))
            await self._connection.fetch(sql, *(value for _, values in held for value in values))


@lru_cache(maxsize=512)
def _combined(changes: tuple[tuple[str, int], ...]) -> str:
    """One statement from several, each given with its number of parameters."""
    parts: list[str] = []
    earlier = 0
    for sql, count in changes:
        parts.append(_renumbered(sql, earlier))
        earlier += count
    *others, last = parts
    clauses = ", ".join(f"change_{number} AS ({sql})" for number, sql in enumerate(others))
    return f"WITH {clauses} {last}" if others else last


def _renumbered(sql: str, offset: int) -> str:
    return re.sub(r"\$(\d+)", lambda parameter: f"${int(parameter[1]) + offset}", sql)
