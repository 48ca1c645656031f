"""What a verb is given: a way to run SQLAlchemy Core statements, each compiled once per process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

from sqlalchemy import (
    ARRAY,
    ClauseElement,
    ColumnElement,
    Dialect,
    Double,
    Table,
    Text,
    any_,
    bindparam,
    func,
    literal_column,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler

from flue_workers.conversation.encoding import dumps
from flue_workers.ledger.db.groups import given
from flue_workers.ledger.effects import Effect

#: The database's clock, so that hosts' clocks never matter. A function of ours, so tests can move it.
NOW = func.flue_now(type_=Double)


class Row(Protocol):
    def __getitem__(self, column: str, /) -> Any: ...

    def keys(self) -> Any: ...


def constant(value: str) -> ColumnElement[str]:
    """A literal in the SQL itself: planners match partial indexes to literals, not to parameters."""
    return literal_column(f"'{value}'", Text)


class Flavour(NamedTuple):
    """The few things that the two databases spell differently."""

    dialect: Dialect

    @property
    def is_postgresql(self) -> bool:
        return self.dialect.name == "postgresql"

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        return postgresql.insert(table) if self.is_postgresql else sqlite.insert(table)

    def among(
        self, column: ColumnElement[str], parameter: str, *, filters: bool = False
    ) -> ColumnElement[bool]:
        """`column IN` a list parameter, with SQL that does not depend on the list's length.

        Each value is looked up in the column's index, unless it only `filters` rows found some other way.
        """
        if self.is_postgresql and filters:
            return column == any_(bindparam(parameter, type_=ARRAY(Text)))
        if self.is_postgresql:
            return column.in_(
                select(literal_column(parameter)).select_from(text(given(**{parameter: "text"})))
            )
        return column.in_(select(literal_column("value")).select_from(func.json_each(bindparam(parameter))))


class _Compiled(NamedTuple):
    sql: str
    names: Sequence[str]
    literals: dict[str, Any]


class Query:
    """A statement, or a function from the database's flavour to one."""

    def __init__(self, statement: ClauseElement | Callable[[Flavour], ClauseElement]) -> None:
        self._statement = statement
        self._compiled: dict[str, _Compiled] = {}

    def bind(self, flavour: Flavour, parameters: dict[str, Any]) -> tuple[str, list[Any]]:
        sql, names, literals = self._compiled.get(flavour.dialect.name) or self._compile(flavour)
        values = [parameters[name] if name in parameters else literals[name] for name in names]
        if not flavour.is_postgresql:
            values = [dumps(value) if isinstance(value, list) else value for value in values]
        return sql, values

    def _compile(self, flavour: Flavour) -> _Compiled:
        statement = (
            self._statement if isinstance(self._statement, ClauseElement) else self._statement(flavour)
        )
        compiler = statement.compile(dialect=flavour.dialect)
        assert isinstance(compiler, SQLCompiler)
        literals = {name: bind.value for bind, name in compiler.bind_names.items() if not bind.required}
        compiled = _Compiled(compiler.string, compiler.positiontup or (), literals)
        self._compiled[flavour.dialect.name] = compiled
        return compiled


_CLOCK = Query(select(NOW.label("now")))


class Transaction(ABC):
    flavour: Flavour

    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self._now: float | None = None

    @abstractmethod
    def _fetch(self, sql: str, values: list[Any]) -> Sequence[Row]: ...

    @property
    def now(self) -> float:
        if self._now is None:
            self._now = self.rows(_CLOCK)[0]["now"]
        return self._now

    def note_time(self, row: Row) -> None:
        """Take the time from a row that selected it, which saves asking."""
        self._now = row["now"]

    def rows(self, query: Query, /, **parameters: Any) -> Sequence[Row]:
        return self._fetch(*query.bind(self.flavour, parameters))

    def row(self, query: Query, /, **parameters: Any) -> Row | None:
        rows = self.rows(query, **parameters)
        return rows[0] if rows else None

    def change(self, table: Table, query: Query, /, **parameters: Any) -> None:
        """Run a statement that writes to `table` and returns nothing, before any later read."""
        self.rows(query, **parameters)

    def insert(self, table: Table, /, **values: Any) -> None:
        self.change(table, _insert(table, tuple(values)), **values)

    def update(self, table: Table, key: str, /, **values: Any) -> None:
        """Change the row whose one-column primary key is `key`."""
        self.change(table, _update(table, tuple(values)), _key=key, **values)

    def delete(self, table: Table, key: str, /) -> None:
        self.rows(_delete(table), _key=key)


def bound(*names: str) -> dict[str, Any]:
    """Column values that are given when the statement runs."""
    return {name: bindparam(name) for name in names}


def _by_key(table: Table) -> ColumnElement[bool]:
    (column,) = table.primary_key
    return column == bindparam("_key")


@cache
def _insert(table: Table, names: tuple[str, ...]) -> Query:
    return Query(table.insert().inline().values(bound(*names)))


@cache
def _update(table: Table, names: tuple[str, ...]) -> Query:
    return Query(table.update().where(_by_key(table)).values(bound(*names)))


@cache
def _delete(table: Table) -> Query:
    return Query(table.delete().where(_by_key(table)))
