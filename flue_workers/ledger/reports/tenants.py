"""Which tenants there are."""

from sqlalchemy import Column, Select, bindparam, func, select

from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import instances, usage_totals


def _distinct(tenant: Column[str]) -> Select[str]:
    """No table lists tenants. This jumps from each to the next, where DISTINCT would read all their rows."""
    found = select(func.min(tenant).label("tenant")).cte("found", recursive=True)
    following = select(func.min(tenant)).where(tenant > found.c.tenant).scalar_subquery()
    found = found.union_all(select(following).where(found.c.tenant.is_not(None)))
    return select(found.c.tenant).where(found.c.tenant.is_not(None)).limit(bindparam("most"))


_SOURCES = [Query(_distinct(table.c.tenant)) for table in (instances, usage_totals)]


def names(tx: Transaction, most: int) -> list[str]:
    """Those that have an instance or have spent anything, in alphabetical order."""
    return sorted({row["tenant"] for query in _SOURCES for row in tx.rows(query, most=most)})[:most]
