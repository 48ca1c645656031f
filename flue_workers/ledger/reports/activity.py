"""How busy the deployment is and has been. The cost follows the unsettled work, never the history."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, literal_column, select, union_all

from flue_workers.ledger.db.query import Query, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.reports.keyset import in_order
from flue_workers.ledger.rows import Kind
from flue_workers.ledger.schema import attempts, submissions, waits
from flue_workers.ledger.submissions.submissions import IS_MESSAGE
from flue_workers.ledger.waits.waits import IS_OPEN, IS_REQUEST

#: Seconds from admission to settlement. The index `flue_submissions_slow` holds those that took longer.
SLOW_AFTER = 60

#: Whether a wait is an open request. A front end answers the calls to its own tools, so those are left out.
NEEDS_A_PERSON = IS_OPEN & IS_REQUEST & (waits.c.kind != constant("client"))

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

    id: str
    admitted_at: float
    status: str
    started_at: float | None
    settled_at: float | None
    outcome: str | None
    answered_by: str | None


def _in_tenant(column: ColumnElement[str], is_filtered: bool) -> list[ColumnElement[bool]]:
    return [column == bindparam("tenant")] if is_filtered else []


@cache
def _status_counts(is_filtered: bool, kind: Kind | None) -> Query:
    since = func.min(func.coalesce(_of.ready_at, _of.admitted_at))
    # One part for each status, because each has its own partial index.
    return Query(
        union_all(
            *(
                select(_of.agent, _of.status, func.count().label("size"), since.label("oldest_at"))
                .where(_of.status == constant(status), *_in_tenant(_of.tenant, is_filtered))
                .where(*([_of.kind == constant(kind)] if kind else []))
                .group_by(_of.agent, _of.status)
                for status in ("queued", "ready", "running", "waiting")
            )
        )
    )


@cache
def _open_approvals(is_filtered: bool) -> Query:
    return Query(
        select(func.count().label("size")).where(NEEDS_A_PERSON, *_in_tenant(waits.c.tenant, is_filtered))
    )


_FIRST_START = select(func.min(attempts.c.started_at)).where(attempts.c.submission_id == _of.id)
_TIMES = select(
    _of.id,
    _of.admitted_at,
    _of.status,
    _of.settled_at,
    _of.outcome,
    _of.answered_by,
    _FIRST_START.scalar_subquery().label("started_at"),
).where(IS_MESSAGE)


@cache
def _admitted_since(is_filtered: bool) -> Query:
    rows = in_order(_TIMES, {"id": _of.id}, _of.tenant if is_filtered else None, has_end=True)
    return Query(rows.limit(bindparam("most")))


@cache
def _slow_settled_since(is_filtered: bool) -> Query:
    is_slow = _of.settled_at > _of.admitted_at + literal_column(str(SLOW_AFTER))
    rows = _TIMES.where(is_slow, _of.settled_at >= bindparam("since"), *_in_tenant(_of.tenant, is_filtered))
    return Query(rows.order_by(_of.settled_at.desc()).limit(bindparam("most")))


def status_counts(tx: Transaction, tenant: str | None = None, kind: Kind | None = None) -> list[StatusCount]:
    rows = tx.rows(_status_counts(tenant is not None, kind), tenant=tenant)
    return [StatusCount(*[row[name] for name in StatusCount._fields]) for row in rows]


def open_approvals(tx: Transaction, tenant: str | None = None) -> int:
    size: int = tx.rows(_open_approvals(tenant is not None), tenant=tenant)[0]["size"]
    return size


def admitted_since(tx: Transaction, tenant: str | None, since: float, most: int) -> list[SubmissionTimes]:
    """Messages, the newest first. An id begins with its time, so this needs no index of its own."""
    oldest_id = f"sub_{max(0, int(since * 1000)):011x}"
    return _times(tx.rows(_admitted_since(tenant is not None), tenant=tenant, until_id=oldest_id, most=most))


def slow_settled_since(tx: Transaction, tenant: str | None, since: float, most: int) -> list[SubmissionTimes]:
    """Messages that took longer than `SLOW_AFTER`, however long ago they were admitted."""
    return _times(tx.rows(_slow_settled_since(tenant is not None), tenant=tenant, since=since, most=most))


def _times(rows: Sequence[Row]) -> list[SubmissionTimes]:
    return [SubmissionTimes(*[row[name] for name in SubmissionTimes._fields]) for row in rows]
