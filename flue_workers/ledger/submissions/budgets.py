"""Budgets. Each has a running total of what its submission and all the work under it have spent.

A submission lists the budgets that it spends from, so a charge costs the same in a tree of any size.
"""

import operator

from sqlalchemy import bindparam, select

from flue_workers.conversation import settlements
from flue_workers.conversation.encoding import dumps, loads
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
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


def open_for(tx: Transaction, submission: SubmissionRow, parent: SubmissionRow | None) -> None:
    """Give a new submission its parent's budgets, and one of its own if it has a limit."""
    submission.budgets = parent.budgets if parent else None
    if submission.max_tokens is not None or submission.max_cost is not None:
        submission.budgets = dumps([*_ids(submission), submission.id])
        tx.insert(budgets, submission_id=submission.id, **dict.fromkeys(_TOTALS, 0))


def spend(tx: Transaction, submission: SubmissionRow, spent: Usage) -> dict[str, float]:
    """Charge what is new in `spent`, which is all that it has spent. Gives the changes to its row."""
    more = {f"more_{name}": getattr(spent, name) - getattr(submission.usage, name) for name in _TOTALS}
    for budget_id in _ids(submission) if any(more.values()) else ():
        tx.change(budgets, _ADD, id=budget_id, **more)
    return vars(spent)


def charge(tx: Transaction, claim: Claim, spent: Usage, *, needs_more: bool) -> Settlement | None:
    """Store what the submission has spent in all. Says how it ends if that exhausts one of its budgets."""
    submission = fence.hold_claim(tx, claim).submission
    submissions.save(tx, submission, **spend(tx, submission, spent))
    is_over = operator.ge if needs_more else operator.gt
    # An estimate for a cut-off request has no price until the next response names its model, so allow that.
    excused = spent.unpriced_requests if needs_more else 0
    for budget in tx.rows(_WITH_LIMITS, ids=_ids(submission)):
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
