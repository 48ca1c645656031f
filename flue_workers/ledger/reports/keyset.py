"""Scanning an index of a tenant and a sort key, in order, from a cursor."""

from typing import Any

from sqlalchemy import ColumnElement, Select, Text, bindparam, tuple_


def in_order(
    rows: Select[*tuple[Any, ...]],
    sort_key: dict[str, ColumnElement[Any]],
    tenant: ColumnElement[str] | None,
    *,
    descending: bool = True,
    has_cursor: bool = False,
    has_end: bool = False,
) -> Select[*tuple[Any, ...]]:
    """The rows of the parameter `tenant`, if its column is given, after a cursor and up to an end.

    For each name in `sort_key`, the cursor is the parameter `after_<name>`, and the end is `until_<name>`.
    The tenant is a range and not an equality. Given `tenant = x`, PostgreSQL may scan an index that
    lacks the tenant instead, which reads every newer row of every other tenant.
    """
    own = bindparam("tenant", type_=Text)
    columns = [*sort_key.values()] if tenant is None else [tenant, *sort_key.values()]

    def bound(prefix: str) -> ColumnElement[Any]:
        values = [bindparam(f"{prefix}_{name}", type_=column.type) for name, column in sort_key.items()]
        return tuple_(*values) if tenant is None else tuple_(own, *values)

    place = tuple_(*columns)
    if has_cursor:
        rows = rows.where(place < bound("after") if descending else place > bound("after"))
    elif tenant is not None:
        rows = rows.where(tenant <= own if descending else tenant >= own)
    if has_end:
        rows = rows.where(place >= bound("until") if descending else place <= bound("until"))
    elif tenant is not None:
        rows = rows.where(tenant >= own if descending else tenant <= own)
    return rows.order_by(*(column.desc() if descending else column for column in columns))
