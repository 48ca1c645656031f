"""SQLAlchemy Core statements that are compiled once for each database, and then run on the bare driver."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    Boolean,
    ClauseElement,
    ColumnElement,
    Dialect,
    Double,
    Subquery,
    Table,
    Text,
    any_,
    bindparam,
    cast,
    false,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import TypeEngine

from flue_workers.conversation.encoding import dumps

#: The database's clock, so that hosts' clocks never matter. A function of ours, so tests can move it.
NOW = func.flue_now(type_=Double)


def constant(value: str) -> ColumnElement[str]:
    """A literal in the SQL itself: planners match partial indexes to literals, not to parameters."""
    return literal_column(f"'{value}'", Text)


def unindexed(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition that only filters rows found some other way, since the planner cannot see into it.

    A partial index of unfinished work looks empty in the statistics, so scanning all of it looks free.
    """
    return func.coalesce(condition, false(), type_=Boolean)


def any_row(column: ColumnElement[Any], *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Like EXISTS, but always one look into the index that has `column`.

    For EXISTS the planner scans the table if it expects an early match, and then reads it all if none comes.
    """
    return select(func.min(column)).where(*conditions).scalar_subquery().is_not(None)


def bound(*names: str) -> dict[str, Any]:
    """Column values that are given when the statement runs."""
    return {name: bindparam(name) for name in names}


class Flavour(NamedTuple):
    """The few things that the two databases spell differently."""

    dialect: Dialect

    @property
    def is_postgresql(self) -> bool:
        return self.dialect.name == "postgresql"

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        return postgresql.insert(table) if self.is_postgresql else sqlite.insert(table)

    def contains(self, column: ColumnElement[str], parameter: str) -> ColumnElement[bool]:
        """Whether the column holds a parameter's text, in which no character is special."""
        position = func.strpos if self.is_postgresql else func.instr
        return position(column, bindparam(parameter)) > literal_column("0")

    def given(self, **columns: type[TypeEngine[Any]]) -> Subquery:
        """A table whose columns are list parameters of these names. Its SQL is the same for any length."""
        if not self.is_postgresql:
            first, *others = columns
            each = func.json_each(bindparam(first)).table_valued("key", "value")
            position = constant("$[") + cast(each.c.key, Text) + constant("]")
            rest = (func.json_extract(bindparam(name), position).label(name) for name in others)
            return select(each.c.value.label(first), *rest).subquery()
        # In a subquery an array's length is hidden from the planner, which then reuses one plan.
        arrays = [
            select(bindparam(name, type_=ARRAY(kind))).scalar_subquery() for name, kind in columns.items()
        ]
        rows = func.unnest(*arrays).table_valued(*columns).render_derived()
        # This limit drops nothing. It makes the planner expect one row, and so use an index for each.
        return select(rows).limit(func.cardinality(arrays[0])).subquery()

    def among(
        self, column: ColumnElement[str], parameter: str, *, filters: bool = False
    ) -> ColumnElement[bool]:
        """`column IN` a list parameter.

        Each value is looked up in the column's index, unless it only `filters` rows found some other way.
        """
        if self.is_postgresql and filters:
            return column == any_(bindparam(parameter, type_=ARRAY(Text)))
        return column.in_(select(self.given(**{parameter: Text})))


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
