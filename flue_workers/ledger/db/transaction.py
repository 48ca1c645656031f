"""What a verb is given to read and write with.

Writes are held back until the next read or the commit. Those of one shape then go to the database
together, so a verb that handles a hundred rows makes no more round trips than one that handles one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol, TypeVar

from sqlalchemy import ColumnElement, Table, bindparam, select

from flue_workers.ledger.db.query import NOW, Flavour, Query, bound
from flue_workers.ledger.effects import Effect
from flue_workers.ledger.schema import metadata

T = TypeVar("T")

_CLOCK = Query(select(NOW.label("now")))
#: A row is written before any row that refers to it.
_WRITE_ORDER = {table: position for position, table in enumerate(metadata.sorted_tables)}


class Row(Protocol):
    def __getitem__(self, column: str, /) -> Any: ...

    def keys(self) -> Any: ...


class Transaction(ABC):
    flavour: Flavour

    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self._now: float | None = None
        #: For each table, in order: a statement, and the values for each time that it is to run.
        self._unsent: dict[Table, list[tuple[str, list[list[Any]]]]] = {}

    @abstractmethod
    def _fetch(self, sql: str, values: list[Any]) -> Sequence[Row]: ...

    @abstractmethod
    def _execute_many(self, sql: str, values: list[list[Any]]) -> None: ...

    def run(self, verb: Callable[["Transaction"], T]) -> T:
        result = verb(self)
        self._flush()
        return result

    @property
    def now(self) -> float:
        if self._now is None:
            self._now = self.rows(_CLOCK)[0]["now"]
        return self._now

    def note_time(self, row: Row) -> None:
        """Take the time from a row that selected it, which saves asking."""
        self._now = row["now"]

    def rows(self, query: Query, /, **parameters: Any) -> Sequence[Row]:
        self._flush()
        return self._fetch(*query.bind(self.flavour, parameters))

    def row(self, query: Query, /, **parameters: Any) -> Row | None:
        rows = self.rows(query, **parameters)
        return rows[0] if rows else None

    def change(self, table: Table, query: Query, /, **parameters: Any) -> None:
        """Run a statement that returns nothing, and that reads and writes only `table`."""
        sql, values = query.bind(self.flavour, parameters)
        unsent = self._unsent.setdefault(table, [])
        if unsent and unsent[-1][0] == sql:
            unsent[-1][1].append(values)
        else:
            unsent.append((sql, [values]))

    def insert(self, table: Table, /, **values: Any) -> None:
        self.change(table, _insert(table, tuple(values)), **values)

    def update(self, table: Table, key: str, /, **values: Any) -> None:
        """Change the row whose one-column primary key is `key`."""
        self.change(table, _update(table, tuple(values)), _key=key, **values)

    def delete(self, table: Table, /, *keys: str) -> None:
        """Delete at once, because foreign keys carry a deletion to other tables."""
        if keys:
            self.rows(_delete(table), keys=list(keys))

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, {}
        for table in sorted(unsent, key=_WRITE_ORDER.__getitem__):
            for sql, values in unsent[table]:
                self._execute_many(sql, values)


def _key_of(table: Table) -> ColumnElement[str]:
    (column,) = table.primary_key
    return column


@cache
def _insert(table: Table, names: tuple[str, ...]) -> Query:
    return Query(table.insert().inline().values(bound(*names)))


@cache
def _update(table: Table, names: tuple[str, ...]) -> Query:
    return Query(table.update().where(_key_of(table) == bindparam("_key")).values(bound(*names)))


@cache
def _delete(table: Table) -> Query:
    return Query(lambda flavour: table.delete().where(flavour.among(_key_of(table), "keys")))
