"""Walking a `(tenant, key)` index from the newest key down."""

from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, tuple_


def newest_first(
    rows: Select[*tuple[Any, ...]],
    key: ColumnElement[str],
    tenant: ColumnElement[str] | None,
    *,
    has_cursor: bool = False,
    has_floor: bool = False,
) -> Select[*tuple[Any, ...]]:
    """The rows below the parameter `cursor` and from `floor` up, and in `tenant` if its column is given.

    The tenant is a range and not an equality. Given `tenant = x`, PostgreSQL may walk the primary key
    instead, which reads every newer row of every other tenant.
    """
    cursor, floor, own = (bindparam(name, type_=key.type) for name in ("cursor", "floor", "tenant"))
    if tenant is None:
        bounds = [key < cursor] * has_cursor + [key >= floor] * has_floor
        return rows.where(*bounds).order_by(key.desc())
    place = tuple_(tenant, key)
    return rows.where(
        place < tuple_(own, cursor) if has_cursor else tenant <= own,
        place >= tuple_(own, floor) if has_floor else tenant >= own,
    ).order_by(tenant.desc(), key.desc())
