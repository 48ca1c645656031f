"""Budgets. Each has a running total of what its submission and all the work under it have spent.

A submission lists the budgets that it spends from, so a charge costs the same in a tree of any size.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from flue_workers.conversation import settlements
from flue_workers.conversation.encoding import dumps, loads
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.rows import Claim, SubmissionRow
from flue_workers.ledger.schema import budgets
from flue_workers.ledger.submissions import fence, submissions

_of = budgets.c
_TOTALS = ("tokens", "cost", "unpriced_requests")
_ADD = Query(
    budgets.update()
    .where(_of.submission_id == bindparam("id"))
    .values({name: _of[name] + bindparam(f"more_{name}") for name in _TOTALS})
)
_WITH_LIMITS = Query(
    lambda flavour: (
        select(budgets, schema.submissions.c.max_tokens, schema.submissions.c.max_cost)
        .join_from(budgets, schema.submissions)
        .where(flavour.among(_of.submission_id, "ids"))
    )
)
_LOCK_FOR_CHARGE = fence.locking(submissions.WITH_INSTANCE)


class Charge(NamedTuple):
    claim: Claim
    #: All that the submission has spent.
    spent: Usage
    #: Whether it is about to make a request, for which a budget that is exactly spent has no room.
    needs_more: bool


class Verdict(NamedTuple):
    #: How the submission ends, if a budget is exhausted.
    settlement: Settlement | None


def open_for(tx: Transaction, submission: SubmissionRow, parent: SubmissionRow | None) -> None:
    """Give a new submission its parent's budgets, and one of its own if it has a limit."""
    submission.budgets = parent.budgets if parent else None
    if submission.max_tokens is not None or submission.max_cost is not None:
        submission.budgets = dumps([*_ids(submission), submission.id])
        tx.insert(budgets, submission_id=submission.id, **dict.fromkeys(_TOTALS, 0))


def charge_many(tx: Transaction, charges: Sequence[Charge]) -> list[Verdict | None]:
    """Store what each submission has spent in all, and say whether that exhausts one of its budgets."""
    rows = tx.rows(_LOCK_FOR_CHARGE, **fence.parameters([each.claim for each in charges]))
    held = {each.claim: each for each in (submissions.locked_row(tx, row).submission for row in rows)}
    # Of two charges under one claim, the second is left to be written alone.
    charged = [held.pop(each.claim, None) for each in charges]
    spending = [(row, each.spent) for row, each in zip(charged, charges, strict=True) if row]
    spend(tx, spending)
    for submission, spent in spending:
        if spent != submission.usage:
            submissions.save(tx, submission, **vars(spent))
    ids = {budget_id for submission, _ in spending for budget_id in _ids(submission)}
    found = {row["submission_id"]: row for row in tx.rows(_WITH_LIMITS, ids=list(ids))}
    return [
        Verdict(_exhaustion(each, [found[key] for key in _ids(row) if key in found])) if row else None
        for row, each in zip(charged, charges, strict=True)
    ]


def spend(tx: Transaction, spending: Sequence[tuple[SubmissionRow, Usage]]) -> None:
    """Charge what is new in each usage, which is all that it has spent. The caller saves that in its row."""
    added: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for submission, spent in spending:
        for budget_id in _ids(submission):
            added[budget_id].update(
                {f"more_{name}": getattr(spent, name) - getattr(submission.usage, name) for name in _TOTALS}
            )
    # Sorted, so that two batches cannot deadlock.
    for budget_id, more in sorted(added.items()):
        if any(more.values()):
            tx.change(budgets, _ADD, id=budget_id, **more)


def _exhaustion(charge: Charge, rows: list[Row]) -> Settlement | None:
    is_over = operator.ge if charge.needs_more else operator.gt
    # An estimate for a cut-off request has no price until the next response names its model, so allow that.
    excused = charge.spent.unpriced_requests if charge.needs_more else 0
    for budget in rows:
        max_tokens, max_cost = budget["max_tokens"], budget["max_cost"]
        if max_tokens is not None and is_over(budget["tokens"], max_tokens):
            return settlements.over_budget("max_tokens", max_tokens, budget["tokens"])
        if max_cost is not None and budget["unpriced_requests"] > excused:
            return settlements.unpriced_model()
        if max_cost is not None and is_over(budget["cost"], max_cost):
            return settlements.over_budget("max_cost", max_cost, budget["cost"])
    return None


def _ids(submission: SubmissionRow) -> list[str]:
    ids: list[str] = loads(submission.budgets or "[]")
    return ids
