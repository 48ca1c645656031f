"""What submissions, instances and tenants have spent."""

from collections import defaultdict
from dataclasses import fields
from typing import Any

from sqlalchemy import ClauseElement, Label, Table, bindparam, func, select, tuple_

from flue_workers.conversation.usage import Usage
from flue_workers.ledger import stream
from flue_workers.ledger.db.query import Flavour, Query, bound
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.schema import submissions as table
from flue_workers.ledger.schema import usage_totals

DAY = 86_400
SHARDS = 16
_FIELDS = [field.name for field in fields(Usage)]


def _add(flavour: Flavour) -> ClauseElement:
    insert = flavour.insert(usage_totals).values(bound("tenant", "day", "agent", "shard", *_FIELDS))
    added = {name: usage_totals.c[name] + insert.excluded[name] for name in _FIELDS}
    return insert.on_conflict_do_update(index_elements=list(usage_totals.primary_key), set_=added)


def _sums(of: Table) -> list[Label[Any]]:
    return [func.sum(of.c[name]).label(name) for name in _FIELDS]


_ADD = Query(_add)
_KEY = list(usage_totals.primary_key)
_OLD_SHARDS = (
    select(*_KEY)
    .where(usage_totals.c.day < bindparam("before"), usage_totals.c.shard > 0)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_TAKE_OLD_SHARDS = Query(usage_totals.delete().where(tuple_(*_KEY).in_(_OLD_SHARDS)).returning(usage_totals))
_TREE = Query(
    select(table.c.id, table.c.parent_id, *(table.c[name] for name in _FIELDS)).where(
        table.c.root_id == bindparam("root")
    )
)
_OF_INSTANCE = Query(select(*_sums(table)).where(table.c.instance_uid == bindparam("uid")))
_BY_DAY = (
    select(usage_totals.c.day, usage_totals.c.agent, *_sums(usage_totals))
    .where(usage_totals.c.day >= bindparam("since"))
    .group_by(usage_totals.c.day, usage_totals.c.agent)
    .order_by(usage_totals.c.day, usage_totals.c.agent)
)
_OF_ALL_TENANTS = Query(_BY_DAY)
_OF_TENANT = Query(_BY_DAY.where(usage_totals.c.tenant == bindparam("tenant")))


def add_to_totals(tx: Transaction, submission: SubmissionRow, spent: Usage) -> None:
    """A tenant's totals outlive the conversations that they count."""
    if spent.requests:
        key = {"tenant": submission.tenant, "day": int(tx.now // DAY), "agent": submission.agent}
        # The clock's last digits stand in for a random number that is the same throughout a batch.
        tx.change(usage_totals, _ADD, **key, shard=round(tx.now * 1e6) % SHARDS, **vars(spent))


def merge_old_shards(tx: Transaction, most: int) -> int:
    """Leave one row for each day that nothing adds to any more. Returns how many rows it merged away."""
    rows = tx.rows(_TAKE_OLD_SHARDS, before=int(tx.now // DAY) - 1, most=most)
    for row in rows:
        key = {name: row[name] for name in ("tenant", "day", "agent")}
        tx.change(usage_totals, _ADD, **key, shard=0, **vars(_summed(row)))
    return len(rows)


def of_descendants(tx: Transaction, submission: SubmissionRow) -> Usage:
    if not submission.has_waits:
        return Usage()
    children = defaultdict(list)
    for row in tx.rows(_TREE, root=submission.root_id or submission.id):
        children[row["parent_id"]].append(row)

    def below(parent_id: str) -> Usage:
        return sum((_summed(row) + below(row["id"]) for row in children[parent_id]), Usage())

    return below(submission.id)


def of_unsettled(tx: Transaction, submission: SubmissionRow) -> Usage:
    """The row's own figures lag until it settles, so these come from its stream."""
    return Usage.of_notes(stream.read_since(tx, submission.instance_uid, submission.first_batch).notes)


def of_instance(tx: Transaction, uid: str) -> Usage:
    return _summed(tx.rows(_OF_INSTANCE, uid=uid)[0])


def of_tenant(tx: Transaction, tenant: str | None, days: int) -> list[tuple[int, str, Usage]]:
    """Settled usage for each UTC day (counted from 1970) and agent. None sums every tenant's."""
    rows = tx.rows(
        _OF_ALL_TENANTS if tenant is None else _OF_TENANT, tenant=tenant, since=int(tx.now // DAY) - days + 1
    )
    return [(row["day"], row["agent"], _summed(row)) for row in rows]


def _summed(row: Row) -> Usage:
    counts = {name: int(row[name] or 0) for name in _FIELDS if name != "cost"}
    return Usage(**counts, cost=row["cost"] or 0.0)
