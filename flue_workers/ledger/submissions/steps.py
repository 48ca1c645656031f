"""The stored results of a callback's steps, which a rerun is given instead of running them again."""

from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from flue_workers.conversation.encoding import dumps, loads
from flue_workers.ledger.db.query import NOW, Query, bound
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.schema import steps
from flue_workers.ledger.submissions import fence


class Step(NamedTuple):
    key: str
    name: str
    value: Any
    started_at: float
    ended_at: float


_OF_SUBMISSION = Query(
    select(steps).where(steps.c.submission_id == bindparam("id")).order_by(steps.c.started_at)
)
_SAVE = Query(
    lambda flavour: (
        flavour.insert(steps)
        .values(**bound("submission_id", "key", "name", "value"))
        .values(started_at=NOW - bindparam("seconds"), ended_at=NOW)
        .on_conflict_do_nothing()
    )
)


def save(tx: Transaction, claim: Claim, key: str, name: str, value: Any, seconds: float) -> None:
    fence.hold(tx, claim)
    stored = {"key": key, "name": dumps(name), "value": dumps(value)}
    tx.change(steps, _SAVE, submission_id=claim.submission, **stored, seconds=seconds)


def of_submission(tx: Transaction, submission_id: str) -> list[Step]:
    return [
        Step(row["key"], loads(row["name"]), loads(row["value"]), row["started_at"], row["ended_at"])
        for row in tx.rows(_OF_SUBMISSION, id=submission_id)
    ]
