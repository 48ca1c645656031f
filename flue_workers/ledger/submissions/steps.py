"""What a tool call, a callback or a workflow has already done. A replay does not repeat it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import ClauseElement, Double, Text, bindparam, select

from flue_workers.conversation.encoding import dumps, loads
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import NOW, Flavour, Query, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.schema import steps
from flue_workers.ledger.submissions import fence, submissions

#: A step returned or raised, or else a write through the instance took effect.
Outcome = Literal["completed", "failed", "effect"]


class Step(NamedTuple):
    key: str
    name: str
    outcome: Outcome
    #: JSON: the result, or the error.
    encoded: str
    started_at: float = 0
    ended_at: float = 0

    @property
    def value(self) -> Any:
        return loads(self.encoded)


class SaveRequest(NamedTuple):
    claim: Claim
    step: Step
    #: How long it ran. The times themselves come from the database's clock.
    seconds: float


def _save_many(flavour: Flavour) -> ClauseElement:
    """One statement, fence included, so that a step costs one round trip."""
    texts = dict.fromkeys(("new_key", "new_name", "new_outcome", "new_value"), Text)
    given = fence.given_claims(flavour, **texts, seconds=Double)
    rows = select(schema.submissions.c.id, *(given.c[name] for name in texts), NOW - given.c.seconds, NOW)
    return (
        flavour.insert(steps)
        .from_select(
            ["submission_id", "key", "name", "outcome", "value", "started_at", "ended_at"],
            submissions.skipping_locked(fence.standing(rows, given).where(submissions.OF_INSTANCE)),
        )
        # One whose commit was applied but never acknowledged is sent again. It stays as it is.
        .on_conflict_do_update(index_elements=list(steps.primary_key), set_={"outcome": steps.c.outcome})
        .returning(steps.c.submission_id, steps.c.key)
    )


_OF_SUBMISSION = steps.c.submission_id == bindparam("id")
_ALL = Query(select(steps).where(_OF_SUBMISSION).order_by(steps.c.started_at))
_GET = Query(select(steps).where(_OF_SUBMISSION, steps.c.key == bindparam("key")))
_SAVE_MANY = Query(_save_many)
_FORGET_EFFECTS = Query(steps.delete().where(_OF_SUBMISSION, steps.c.outcome == constant("effect")))


def save_many(tx: Transaction, requests: Sequence[SaveRequest]) -> list[Literal[True] | None]:
    rows = tx.rows(
        _SAVE_MANY,
        **fence.parameters([each.claim for each in requests]),
        new_key=[each.step.key for each in requests],
        new_name=[dumps(each.step.name) for each in requests],
        new_outcome=[each.step.outcome for each in requests],
        new_value=[each.step.encoded for each in requests],
        seconds=[each.seconds for each in requests],
    )
    saved = {(row["submission_id"], row["key"]) for row in rows}
    # A batch may hold an old and a new claim on one submission. Only the newer can have passed the fence.
    latest = {
        each.claim.submission: each.claim for each in sorted(requests, key=lambda each: each.claim.fence)
    }
    return [
        True if (claim.submission, step.key) in saved and claim == latest[claim.submission] else None
        for claim, step, _ in requests
    ]


def add_effect(tx: Transaction, claim: Claim, effect: Step) -> None:
    """Record a write in the transaction that makes it, which holds the claim."""
    stored = {
        "key": effect.key,
        "name": dumps(effect.name),
        "outcome": effect.outcome,
        "value": effect.encoded,
    }
    tx.insert(steps, submission_id=claim.submission, **stored, started_at=tx.now, ended_at=tx.now)


def find(tx: Transaction, claim: Claim, key: str) -> Step | None:
    """Under the claim's locks, so that a commit that is still on its way is seen."""
    fence.hold(tx, claim)
    row = tx.row(_GET, id=claim.submission, key=key)
    return None if row is None else _step(row)


def of_submission(tx: Transaction, submission_id: str) -> list[Step]:
    return [_step(row) for row in tx.rows(_ALL, id=submission_id)]


def forget_effects(tx: Transaction, submission_id: str) -> None:
    """Nothing replays a submission that has completed, and the record of an edit holds a whole state."""
    tx.rows(_FORGET_EFFECTS, id=submission_id)


def _step(row: Row) -> Step:
    return Step(
        row["key"], loads(row["name"]), row["outcome"], row["value"], row["started_at"], row["ended_at"]
    )
