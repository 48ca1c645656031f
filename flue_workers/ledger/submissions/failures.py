"""Open failures: those that nobody has retried or dismissed."""

from functools import cache

from sqlalchemy import bindparam, select

from flue_workers.ledger.db.query import NOW, Query, constant, unindexed
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import submissions

_of = submissions.c
_IS_OPEN = (_of.outcome == constant("failed")) & _of.dismissed_at.is_(None) & _of.retried_by.is_(None)
_DISMISS = Query(
    submissions.update().where(_of.id == bindparam("failed"), unindexed(_IS_OPEN)).values(dismissed_at=NOW)
)


@cache
def _newest_open(is_filtered: bool) -> Query:
    in_tenant = [_of.tenant == bindparam("tenant")] if is_filtered else []
    # Materialized, or the planner may scan every failure that there has been, in the order of their ids.
    found = select(_of.id).where(_IS_OPEN, *in_tenant).cte("found").prefix_with("MATERIALIZED")
    return Query(select(found).order_by(found.c.id.desc()).limit(bindparam("most")))


def newest_open(tx: Transaction, tenant: str | None, most: int) -> list[str]:
    return [row["id"] for row in tx.rows(_newest_open(tenant is not None), tenant=tenant, most=most)]


def dismiss(tx: Transaction, submission_ids: list[str]) -> None:
    # In one order, so that two calls cannot wait for each other's rows.
    for each in sorted(submission_ids):
        tx.change(submissions, _DISMISS, failed=each)
