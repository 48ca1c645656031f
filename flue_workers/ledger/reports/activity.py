"""How busy the deployment is and has been. The cost follows the unsettled work, never the history."""

import time
from functools import cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, select, union_all

from flue_workers.ledger.db.query import Query, constant
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.reports.keyset import newest_first
from flue_workers.ledger.schema import attempts, submissions, waits
from flue_workers.ledger.waits.waits import IS_OPEN, IS_REQUEST

_of = submissions.c


class StatusCount(NamedTuple):
    """One agent's submissions of one of the ledger's statuses."""

    agent: str
    status: str
    size: int
    #: When the oldest was admitted or, once it is first in its conversation, when it became so.
    oldest_at: float


class SubmissionTimes(NamedTuple):
    """What became of one submission."""

    admitted_at: float
    status: str
    started_at: float | None
    settled_at: float | None
    outcome: str | None
    answered_by: str | None


def _in_tenant(column: ColumnElement[str], is_filtered: bool) -> list[ColumnElement[bool]]:
    return [column == bindparam("tenant")] if is_filtered else []


@cache
def _status_counts(is_filtered: bool) -> Query:
    since = func.min(func.coalesce(_of.ready_at, _of.admitted_at))
    # One part for each status, because each has its own partial index.
    return Query(
        union_all(
            *(
                select(_of.agent, _of.status, func.count().label("size"), since.label("oldest_at"))
                .where(_of.status == constant(status), *_in_tenant(_of.tenant, is_filtered))
                .group_by(_of.agent, _of.status)
                for status in ("queued", "ready", "running", "waiting")
            )
        )
    )


@cache
def _open_approvals(is_filtered: bool) -> Query:
    return Query(
        select(func.count().label("size")).where(
            IS_OPEN, IS_REQUEST, *_in_tenant(waits.c.tenant, is_filtered)
        )
    )


@cache
def _recent_times(is_filtered: bool) -> Query:
    started_at = select(func.min(attempts.c.started_at)).where(attempts.c.submission_id == _of.id)
    rows = select(_of.admitted_at, _of.status, _of.settled_at, _of.outcome, _of.answered_by)
    rows = rows.add_columns(started_at.scalar_subquery().label("started_at"))
    walk = newest_first(rows, _of.id, _of.tenant if is_filtered else None, has_floor=True)
    return Query(walk.limit(bindparam("most")))


def status_counts(tx: Transaction, tenant: str | None = None) -> list[StatusCount]:
    rows = tx.rows(_status_counts(tenant is not None), tenant=tenant)
    return [StatusCount(*[row[name] for name in StatusCount._fields]) for row in rows]


def open_approvals(tx: Transaction, tenant: str | None = None) -> int:
    size: int = tx.rows(_open_approvals(tenant is not None), tenant=tenant)[0]["size"]
    return size


def recent_times(tx: Transaction, tenant: str | None, seconds: float, most: int) -> list[SubmissionTimes]:
    """The newest first. An id begins with its time, so this needs no index of its own."""
    floor = f"sub_{int((time.time() - seconds) * 1000):011x}"
    rows = tx.rows(_recent_times(tenant is not None), tenant=tenant, floor=floor, most=most)
    return [SubmissionTimes(*[row[name] for name in SubmissionTimes._fields]) for row in rows]
