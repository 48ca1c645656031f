"""Lists of instances, submissions and approvals, the newest first.

Each list walks an index from a cursor. A filter that no index serves is checked on a bounded number
of rows, so a page may be short or empty and still have a next one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote, unquote

from sqlalchemy import (
    ColumnElement,
    Select,
    and_,
    bindparam,
    func,
    select,
    true,
)

from flue_workers.conversation.encoding import Json, dumps, present
from flue_workers.conversation.waits import Wait
from flue_workers.ledger.db.query import Query, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.reports import summaries
from flue_workers.ledger.reports.keyset import newest_first
from flue_workers.ledger.reports.summaries import InstanceSummary, SubmissionSummary
from flue_workers.ledger.schema import instances, submissions
from flue_workers.ledger.schema import waits as waits_table
from flue_workers.ledger.waits import waits

#: The most rows that one page examines, beyond its own length.
SCAN_LIMIT = 5000

Condition = ColumnElement[bool]
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Filters:
    """None matches everything."""

    tenant: str | None = None
    agent: str | None = None
    search: str | None = None
    status: str | None = None
    outcome: str | None = None
    instance: str | None = None
    roots: bool | None = None
    cursor: str | None = None


class Page(NamedTuple, Generic[T]):
    items: list[T]
    cursor: str | None


class OpenRequest(NamedTuple):
    wait: Wait
    tenant: str


class _Scan(NamedTuple):
    rows: Select[*tuple[Any, ...]]
    key: ColumnElement[str]
    tenant: ColumnElement[str]
    #: Conditions that an index serves, and those that must be checked row by row.
    indexed: list[Condition]
    residual: list[Condition]


class _Shape(NamedTuple):
    """What the SQL depends on. Everything else is a parameter."""

    given: frozenset[str]
    status: str | None
    outcome: str | None


def _contains(text: ColumnElement[str], parameter: str) -> Condition:
    return func.lower(text).like(bindparam(parameter), escape="!")


_head, _behind = submissions.alias("head"), submissions.alias("behind")
# Materialized, or a planner with stale statistics may look for these few rows by walking all of history.
_UNSETTLED = (
    select(_behind.c.id, _behind.c.instance_uid, _behind.c.tenant, _behind.c.status)
    .join_from(
        _head, _behind, (_behind.c.instance_uid == _head.c.instance_uid) & (_behind.c.seq >= _head.c.seq)
    )
    .where(_head.c.status.in_([constant("ready"), constant("running"), constant("waiting")]))
    .where(_head.c.seq.is_not(None))
    .cte("unsettled")
    .prefix_with("MATERIALIZED")
)


def _among_unsettled(key: ColumnElement[str], column: str, status: str) -> Condition:
    return key.in_(
        select(_UNSETTLED.c[column]).where(summaries.public_status(_UNSETTLED.c.status) == constant(status))
    )


def _equal(shape: _Shape, **columns: ColumnElement[str]) -> list[Condition]:
    return [column == bindparam(name) for name, column in columns.items() if name in shape.given]


def _instance_scan(shape: _Shape) -> _Scan:
    of = instances.c
    indexed, residual = _equal(shape, key=of.uid), _equal(shape, agent=of.agent)
    if shape.status:
        residual.append(constant(shape.status) == summaries.STATUS)
        if shape.status != "idle":
            indexed.append(_among_unsettled(of.uid, "instance_uid", shape.status))
    if shape.outcome:
        residual.append(constant(shape.outcome) == summaries.OUTCOME)
    if "roots" in shape.given:
        residual.append(of.parent_uid.is_(None))
    if "search" in shape.given:
        residual.append(_contains(of.path, "in_path") | _contains(summaries.TITLE, "in_body"))
    return _Scan(summaries.INSTANCES, of.uid, of.tenant, indexed, residual)


def _submission_scan(shape: _Shape) -> _Scan:
    of = submissions.c
    indexed = _equal(shape, key=of.id, instance=of.instance_uid)
    residual = _equal(shape, agent=of.agent)
    if shape.status == "settled":
        residual.append(of.status == constant("settled"))
    elif shape.status:
        indexed.append(_among_unsettled(of.id, "id", shape.status))
    if shape.outcome:
        (indexed if shape.outcome == "failed" else residual).append(of.outcome == constant(shape.outcome))
    if "search" in shape.given:
        residual.append(
            _contains(summaries.PATH, "in_path") | _contains(summaries.body_start(of.message), "in_body")
        )
    return _Scan(summaries.SUBMISSIONS, of.id, of.tenant, indexed, residual)


def _approval_scan(shape: _Shape) -> _Scan:
    of = waits_table.c
    indexed = [waits.IS_OPEN, waits.IS_REQUEST]
    return _Scan(waits.WAIT, of.id, of.tenant, indexed, [])


@cache
def _queries(scan_of: Callable[[_Shape], _Scan], shape: _Shape) -> tuple[Query, Query]:
    """One that says which of the next keys match, and one that reads the rows of some keys."""
    rows, key, tenant, indexed, residual = scan_of(shape)
    # Selected and not filtered on, so that the limit bounds the rows read and no plan can scan for matches.
    keys = select(key.label("key"), and_(true(), *residual).label("matches")).where(*indexed)
    own = tenant if "tenant" in shape.given else None
    return (
        Query(newest_first(keys, key, own, has_cursor="cursor" in shape.given).limit(bindparam("most"))),
        Query(lambda flavour: rows.where(flavour.among(key, "keys")).order_by(key.desc())),
    )


def _scan(
    tx: Transaction, scan_of: Callable[[_Shape], _Scan], filters: Filters, limit: int
) -> tuple[Sequence[Row], str | None]:
    values = _parameters(filters)
    found: list[str] = []
    # Most pages fill at once. Only the others pay for a longer scan.
    for most in (limit + 1, SCAN_LIMIT):
        examine, read = _queries(scan_of, _Shape(frozenset(values), filters.status, filters.outcome))
        examined = tx.rows(examine, **values, most=most)
        found += [row["key"] for row in examined if row["matches"]]
        values["cursor"] = examined[-1]["key"] if len(examined) == most else None
        if len(found) > limit or values["cursor"] is None:
            break
    return tx.rows(read, keys=found[:limit]), found[limit - 1] if len(found) > limit else values["cursor"]


def _parameters(filters: Filters) -> Json:
    values = present(**vars(filters))
    if _is_id(filters.search):
        values["key"] = values.pop("search")
    elif filters.search is not None:
        values["in_path"] = _pattern(quote(filters.search, safe="/"))
        values["in_body"] = _pattern(dumps(filters.search)[1:-1])
    return values


def _is_id(search: str | None) -> bool:
    prefix, _, rest = (search or "").partition("_")
    return prefix in ("inst", "sub") and len(rest) == 27


def _pattern(text: str) -> str:
    return "%" + "".join(f"!{each}" if each in "!%_" else each for each in text.lower()) + "%"


def _matches(row: Row, search: str | None) -> bool:
    """SQL searched the encoded text, so it also matched escapes and the JSON around the body."""
    if search is None or _is_id(search):
        return True
    return any(
        search.lower() in text.lower()
        for text in (unquote(row["path"]), summaries.decoded(row["body_start"]))
    )


def list_instances(tx: Transaction, filters: Filters, limit: int) -> Page[InstanceSummary]:
    rows, cursor = _scan(tx, _instance_scan, filters, limit)
    return Page([summaries.instance_summary(row) for row in rows if _matches(row, filters.search)], cursor)


def list_submissions(tx: Transaction, filters: Filters, limit: int) -> Page[SubmissionSummary]:
    rows, cursor = _scan(tx, _submission_scan, filters, limit)
    return Page([summaries.submission_summary(row) for row in rows if _matches(row, filters.search)], cursor)


def list_approvals(tx: Transaction, filters: Filters, limit: int) -> Page[OpenRequest]:
    rows, cursor = _scan(tx, _approval_scan, filters, limit)
    return Page([OpenRequest(waits.wait_row(row), row["tenant"]) for row in rows], cursor)
