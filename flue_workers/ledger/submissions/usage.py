"""What submissions, instances and tenants have spent, and the budgets that bound it."""

import operator
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import ClauseElement, Label, Table, bindparam, func, select

from flue_workers.conversation import settlements
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import stream
from flue_workers.ledger.db.query import Flavour, Query, bound
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.rows import Claim, SubmissionRow
from flue_workers.ledger.schema import submissions as table
from flue_workers.ledger.schema import usage_totals
from flue_workers.ledger.submissions import fence, submissions
from flue_workers.ledger.submissions.submissions import SUBMISSION, submission_row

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
_TREE = Query(SUBMISSION.where((table.c.root_id == bindparam("root")) | (table.c.id == bindparam("root"))))
_OF_INSTANCE = Query(select(*_sums(table)).where(table.c.instance_uid == bindparam("uid")))
_OF_TENANT = Query(
    select(usage_totals.c.day, usage_totals.c.agent, *_sums(usage_totals))
    .where(usage_totals.c.tenant == bindparam("tenant"), usage_totals.c.day >= bindparam("since"))
    .group_by(usage_totals.c.day, usage_totals.c.agent)
    .order_by(usage_totals.c.day, usage_totals.c.agent)
)


def add_to_totals(tx: Transaction, submission: SubmissionRow, spent: Usage) -> None:
    """A tenant's totals outlive the conversations that they count."""
    if spent.requests:
        key = {"tenant": submission.tenant, "day": int(tx.now // DAY), "agent": submission.agent}
        # The clock's last digits stand in for a random number that is the same throughout a batch.
        tx.change(usage_totals, _ADD, **key, shard=round(tx.now * 1e6) % SHARDS, **vars(spent))


def charge(tx: Transaction, claim: Claim, spent: Usage, *, needs_more: bool) -> Settlement | None:
    """Store what the submission has spent in all. Says how it ends if that exhausts a budget above it."""
    submission = fence.hold_claim(tx, claim).submission
    submissions.save(tx, submission, **vars(spent))
    tree = _tree(tx, submission)
    is_over = operator.ge if needs_more else operator.gt
    # A cut-off request may get its price from the next response, so that one is let through.
    excused = spent.unpriced_requests if needs_more else 0
    payer: SubmissionRow | None = submission
    while payer is not None:
        total = payer.usage + _of_descendants(payer, tree)
        if payer.max_tokens is not None and is_over(total.tokens, payer.max_tokens):
            return settlements.over_budget("max_tokens", payer.max_tokens, total.tokens)
        if payer.max_cost is not None and total.unpriced_requests > excused:
            return settlements.unpriced_model()
        if payer.max_cost is not None and is_over(total.cost, payer.max_cost):
            return settlements.over_budget("max_cost", payer.max_cost, total.cost)
        payer = next((each for each in tree if each.id == payer.parent_id), None)
    return None


def of_descendants(tx: Transaction, submission: SubmissionRow) -> Usage:
    return _of_descendants(submission, _tree(tx, submission))


def of_unsettled(tx: Transaction, submission: SubmissionRow) -> Usage:
    """The row's own figures lag until it settles, so these come from its stream."""
    return Usage.of_notes(stream.read_since(tx, submission.instance_uid, submission.first_batch).notes)


def of_instance(tx: Transaction, uid: str) -> Usage:
    return _summed(tx.rows(_OF_INSTANCE, uid=uid)[0])


def of_tenant(tx: Transaction, tenant: str, days: int) -> list[tuple[int, str, Usage]]:
    """Settled usage for each UTC day (counted from 1970) and agent."""
    rows = tx.rows(_OF_TENANT, tenant=tenant, since=int(tx.now // DAY) - days + 1)
    return [(row["day"], row["agent"], _summed(row)) for row in rows]


def _tree(tx: Transaction, member: SubmissionRow) -> list[SubmissionRow]:
    return [submission_row(row) for row in tx.rows(_TREE, root=member.root_id or member.id)]


def _of_descendants(top: SubmissionRow, tree: Sequence[SubmissionRow]) -> Usage:
    return sum(
        (each.usage + _of_descendants(each, tree) for each in tree if each.parent_id == top.id), Usage()
    )


def _summed(row: Row) -> Usage:
    counts = {name: int(row[name] or 0) for name in _FIELDS if name != "cost"}
    return Usage(**counts, cost=row["cost"] or 0.0)
