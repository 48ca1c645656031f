"""Lists of instances by activity, of submissions by admission, and of open requests by age.

Each list scans an index from a cursor. A filter that no index serves is checked on a bounded number
of rows, so a page may be short or empty and still have a next one. A search for common words is such a
filter. One for rare words uses the full-text index, and costs what its matches do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ClauseElement, ColumnElement, Select, Text, and_, bindparam, func, select, true, union

from flue_workers.address import Address
from flue_workers.conversation.encoding import Json, present
from flue_workers.conversation.waits import Wait
from flue_workers.conversation.words import words_in
from flue_workers.ledger import search
from flue_workers.ledger.db.query import Flavour, Query, any_row, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.reports import summaries
from flue_workers.ledger.reports.activity import NEEDS_A_PERSON
from flue_workers.ledger.reports.keyset import in_order
from flue_workers.ledger.reports.summaries import InstanceSummary, SubmissionSummary
from flue_workers.ledger.rows import Kind
from flue_workers.ledger.schema import instances, submissions
from flue_workers.ledger.schema import search as search_table
from flue_workers.ledger.schema import waits as waits_table
from flue_workers.ledger.waits import waits

#: The most rows that one page examines, beyond its own length.
SCAN_LIMIT = 5000
#: The rows that a search tries first, to learn whether its words are common.
SAMPLE = 500
#: Words with more matches than this are common too, since the index gives its matches in no order.
MOST_MATCHES = 20_000
#: A cursor is the values of a sort key, joined by this.
_SEPARATOR = "-"
#: What `list_instances` takes as a cursor.
INSTANCE_CURSOR = r"^[0-9]{1,12}\.[0-9]{1,24}-[a-z0-9_]+$"

Condition = ColumnElement[bool]
Rows = Select[*tuple[Any, ...]]
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Filters:
    """None matches everything."""

    tenant: str | None = None
    agent: str | None = None
    #: Words, or a whole id.
    search: str | None = None
    status: str | None = None
    outcome: str | None = None
    instance: str | None = None
    roots: bool | None = None
    kind: Kind = "message"
    cursor: str | None = None


class Page(NamedTuple, Generic[T]):
    items: list[T]
    cursor: str | None


class OpenRequest(NamedTuple):
    wait: Wait
    tenant: str

    @property
    def address(self) -> Address:
        return Address.parse(self.tenant, self.wait.path)


class _Scan(NamedTuple):
    rows: Rows
    #: Its last column is the primary key, under the name `id`.
    sort_key: dict[str, ColumnElement[Any]]
    tenant: ColumnElement[str]
    #: Conditions that an index serves, and those that must be checked row by row.
    indexed: list[Condition]
    residual: list[Condition]
    descending: bool = True


class _Shape(NamedTuple):
    """What the SQL depends on. Everything else is a parameter."""

    given: frozenset[str]
    status: str | None
    outcome: str | None
    kind: Kind


_oldest, _behind = submissions.alias("oldest"), submissions.alias("behind")
# Materialized, or a planner with stale statistics may look for these few rows by scanning all of history.
_UNSETTLED = (
    select(_behind.c.id, _behind.c.instance_uid, _behind.c.tenant, _behind.c.status)
    .join_from(
        _oldest,
        _behind,
        (_behind.c.instance_uid == _oldest.c.instance_uid) & (_behind.c.seq >= _oldest.c.seq),
    )
    .where(_oldest.c.status.in_([constant("ready"), constant("running"), constant("waiting")]))
    .where(_oldest.c.seq.is_not(None))
    .cte("unsettled")
    .prefix_with("MATERIALIZED")
)


def _among_unsettled(key: ColumnElement[str], column: str, status: str) -> Condition:
    return key.in_(
        select(_UNSETTLED.c[column]).where(summaries.public_status(_UNSETTLED.c.status) == constant(status))
    )


def _equal(shape: _Shape, **columns: ColumnElement[str]) -> list[Condition]:
    return [column == bindparam(name) for name, column in columns.items() if name in shape.given]


def _instance_scan(shape: _Shape, flavour: Flavour) -> _Scan:
    of = instances.c
    indexed, residual = _equal(shape, id=of.uid), _equal(shape, agent=of.agent)
    if "id" not in shape.given:
        residual.append(~of.unlisted)
    if shape.status:
        residual.append(constant(shape.status) == summaries.STATUS)
        if shape.status != "idle":
            indexed.append(_among_unsettled(of.uid, "instance_uid", shape.status))
    if shape.outcome:
        residual.append(constant(shape.outcome) == summaries.OUTCOME)
    if "roots" in shape.given:
        residual.append(of.parent_uid.is_(None))
    if "words" in shape.given:
        indexed.append(of.uid.in_(select(search_table.c.instance_uid).where(search.matches(flavour))))
    if "prefixes" in shape.given:
        residual.append(_has_words(flavour, of.uid))
    return _Scan(summaries.INSTANCES, {"active_at": of.active_at, "id": of.uid}, of.tenant, indexed, residual)


def _submission_scan(shape: _Shape, flavour: Flavour) -> _Scan:
    of = submissions.c
    indexed, residual = _equal(shape, id=of.id, instance=of.instance_uid), _equal(shape, agent=of.agent)
    if "instance" in shape.given:
        # The same as the kind, in the form that the index of an instance's order serves.
        indexed.append(of.seq.is_(None) if shape.kind == "callback" else of.seq.is_not(None))
    elif "id" not in shape.given:
        residual.append(of.kind == constant(shape.kind))
    if shape.status == "settled" or (shape.status and shape.kind == "callback"):
        residual.append(summaries.public_status(of.status) == constant(shape.status))
    elif shape.status:
        indexed.append(_among_unsettled(of.id, "id", shape.status))
    if shape.outcome:
        (indexed if shape.outcome == "failed" else residual).append(of.outcome == constant(shape.outcome))
    if "words" in shape.given:
        indexed.append(of.id.in_(_found_submissions(flavour)))
    if "prefixes" in shape.given:
        is_source = search_table.c.source.in_([of.id, constant(search.NAME_SOURCE)])
        residual.append(_has_words(flavour, of.instance_uid, is_source))
    return _Scan(summaries.SUBMISSIONS, {"id": of.id}, of.tenant, indexed, residual)


def _has_words(flavour: Flavour, uid: ColumnElement[str], *conditions: Condition) -> Condition:
    """What `search.matches` says of an instance's rows, but from reading them."""
    wanted, own = flavour.given(prefixes=Text), search_table.c
    begins_a_word = (constant(" ") + own.words).like(constant("% ") + wanted.c.prefixes + constant("%"))
    lacks_one = select(wanted).where(~begins_a_word).correlate(search_table).exists()
    return any_row(own.instance_uid, own.instance_uid == uid, ~lacks_one, *conditions)


def _found_submissions(flavour: Flavour) -> Rows:
    """Those whose own words match, and all of an instance whose name does."""
    hits = (
        select(search_table.c.instance_uid, search_table.c.source).where(search.matches(flavour)).cte("hits")
    )
    named = submissions.alias("named")
    by_name = select(named.c.id).join_from(hits, named, named.c.instance_uid == hits.c.instance_uid)
    found = union(select(hits.c.source), by_name.where(hits.c.source == constant(search.NAME_SOURCE)))
    return select(found.subquery())


def _request_scan(shape: _Shape, flavour: Flavour) -> _Scan:
    of = waits_table.c
    return _Scan(waits.WAIT, {"id": of.id}, of.tenant, [NEEDS_A_PERSON], [], descending=False)


@cache
def _queries(scan_of: Callable[[_Shape, Flavour], _Scan], shape: _Shape) -> tuple[Query, Query]:
    """One that says which of the next rows match, and one that reads the rows with some ids."""

    def examine(flavour: Flavour) -> ClauseElement:
        _, sort_key, tenant, indexed, residual, descending = scan_of(shape, flavour)
        # Selected and not filtered on, so that the limit bounds the rows that are read.
        matches = and_(true(), *residual).label("matches")
        rows: Rows = select(*(column.label(name) for name, column in sort_key.items()), matches).where(
            *indexed
        )
        if "words" in shape.given:
            # Sorted only once they are found, or a rare word would be looked for through all of history.
            found = rows.add_columns(tenant.label("tenant")).cte("found").prefix_with("MATERIALIZED")
            rows, sort_key, tenant = select(found), {name: found.c[name] for name in sort_key}, found.c.tenant
        own = tenant if "tenant" in shape.given else None
        ordered = in_order(rows, sort_key, own, descending=descending, has_cursor="after_id" in shape.given)
        return ordered.limit(bindparam("most"))

    def read(flavour: Flavour) -> ClauseElement:
        scan = scan_of(shape, flavour)
        key = scan.sort_key["id"]
        return scan.rows.add_columns(key.label("listed_id")).where(flavour.among(key, "ids"))

    return Query(examine), Query(read)


def _scan(
    tx: Transaction,
    scan_of: Callable[[_Shape, Flavour], _Scan],
    filters: Filters,
    limit: int,
    sort_key: dict[str, Callable[[str], Any]],
) -> tuple[Sequence[Row], str | None]:
    """`sort_key` names the scan's columns, each with the function that reads its part of a cursor."""
    if (values := _parameters(filters)) is None:
        return [], None
    if filters.cursor:
        parts = zip(sort_key.items(), filters.cursor.split(_SEPARATOR, len(sort_key) - 1), strict=True)
        values |= {f"after_{name}": parse(part) for (name, parse), part in parts}
    if "prefixes" in values and _are_rare(tx, scan_of, values, filters.kind, limit):
        values["words"] = search.as_query(tx.flavour, values.pop("prefixes"))
    after: Row | None = None
    found: list[Row] = []
    # Most pages fill at once. Only the others pay for a longer scan.
    for most in (limit + 1, SCAN_LIMIT):
        if after is not None:
            values |= {f"after_{name}": after[name] for name in sort_key}
        shape = _Shape(frozenset(values), filters.status, filters.outcome, filters.kind)
        examine, read = _queries(scan_of, shape)
        examined = tx.rows(examine, **values, most=most)
        found += [row for row in examined if row["matches"]]
        after = examined[-1] if len(examined) == most else None
        if len(found) > limit or after is None:
            break
    after = found[limit - 1] if len(found) > limit else after
    ids = [row["id"] for row in found[:limit]]
    rows = {row["listed_id"]: row for row in tx.rows(read, ids=ids)}
    cursor = None if after is None else _SEPARATOR.join(str(after[name]) for name in sort_key)
    return [rows[each] for each in ids if each in rows], cursor


def _are_rare(
    tx: Transaction, scan_of: Callable[[_Shape, Flavour], _Scan], values: Json, kind: Kind, limit: int
) -> bool:
    """Whether the index serves them better than a scan, which is best if it will fill the page or end."""
    examine, _ = _queries(scan_of, _Shape(frozenset(values) - {"agent", "roots"}, None, None, kind))
    sample = tx.rows(examine, **values, most=SAMPLE)
    expected = sum(bool(row["matches"]) for row in sample) * SCAN_LIMIT / SAMPLE
    if len(sample) < SAMPLE or expected >= 2 * limit:
        return False
    # The sample may be one burst of work that is unlike the rest.
    words = search.as_query(tx.flavour, values["prefixes"])
    count: int = tx.rows(_MATCH_COUNT, words=words, most=MOST_MATCHES + 1)[0]["count"]
    return count <= MOST_MATCHES


def _match_count(flavour: Flavour) -> ClauseElement:
    # Materialized, or the limit would tempt the planner to scan the table.
    hits = select(search_table.c.id).where(search.matches(flavour)).cte("hits").prefix_with("MATERIALIZED")
    return select(func.count().label("count")).select_from(select(hits).limit(bindparam("most")).subquery())


_MATCH_COUNT = Query(_match_count)


def _parameters(filters: Filters) -> Json | None:
    """None if nothing can match."""
    values = present(
        tenant=filters.tenant, agent=filters.agent, instance=filters.instance, roots=filters.roots
    )
    if not (text := (filters.search or "").strip()):
        return values
    prefix, _, rest = text.partition("_")
    if prefix in ("inst", "sub") and len(rest) == 27:
        return values | {"id": text}
    return values | {"prefixes": words} if (words := words_in(text)) else None


def list_instances(tx: Transaction, filters: Filters, limit: int) -> Page[InstanceSummary]:
    rows, cursor = _scan(tx, _instance_scan, filters, limit, {"active_at": float, "id": str})
    return Page([summaries.instance_summary(row) for row in rows], cursor)


def list_submissions(tx: Transaction, filters: Filters, limit: int) -> Page[SubmissionSummary]:
    rows, cursor = _scan(tx, _submission_scan, filters, limit, {"id": str})
    return Page([summaries.submission_summary(row) for row in rows], cursor)


def list_requests(tx: Transaction, filters: Filters, limit: int) -> Page[OpenRequest]:
    rows, cursor = _scan(tx, _request_scan, filters, limit, {"id": str})
    return Page([OpenRequest(waits.wait_row(row), row["tenant"]) for row in rows], cursor)
