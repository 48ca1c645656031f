"""The fence: a write on behalf of an attempt happens only while its claim stands.

A submission's fence number rises whenever a claim on it begins or ends. A claim stands for as long as
the number is the one that it was given.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from sqlalchemy import BigInteger, Select, Subquery, Text, select
from sqlalchemy.types import TypeEngine

from flue_workers.errors import InstanceDeleted, Superseded
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import Flavour, Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.submissions.submissions import Locked, Statement

#: What a write acts under: an attempt's claim, or just the `uid` of an instance that must still exist.
Authority = Claim | str


class Claimed(Protocol):
    @property
    def claim(self) -> Claim: ...


Request = TypeVar("Request", bound=Claimed)
Result = TypeVar("Result")
#: Gives None for a request whose claim has ended, or whose rows another transaction has locked.
BatchVerb = Callable[[Transaction, Sequence[Request]], list[Result | None]]

_of = schema.submissions.c


def given_claims(flavour: Flavour, **more: type[TypeEngine[Any]]) -> Subquery:
    """A table of the claims in `parameters`, with any further list parameters as columns."""
    return flavour.given(claimed=Text, claim_fence=BigInteger, **more)


def parameters(claims: Sequence[Claim]) -> dict[str, list[Any]]:
    return {"claimed": [each.submission for each in claims], "claim_fence": [each.fence for each in claims]}


def standing(statement: Statement, given: Subquery) -> Statement:
    """Narrow a selection of submissions to those on which one of the given claims stands."""
    return statement.join_from(
        schema.submissions, given, (_of.id == given.c.claimed) & (_of.fence == given.c.claim_fence)
    )


def locking(statement: Select[*tuple[Any, ...]]) -> Query:
    """For a batch verb: lock and select the submissions whose claims stand, skipping those in use."""
    return Query(lambda flavour: submissions.skipping_locked(standing(statement, given_claims(flavour))))


_STANDING = Query(
    lambda flavour: standing(select(_of.id, _of.fence, _of.abort_requested), given_claims(flavour))
)


def hold(tx: Transaction, authority: Authority) -> InstanceRow:
    """Wait for the instance's lock, and raise `Superseded` unless `authority` still stands."""
    return _lock(tx, authority) if isinstance(authority, str) else hold_claim(tx, authority).instance


def hold_claim(tx: Transaction, claim: Claim) -> Locked:
    instance = _lock(tx, claim.instance)
    submission = submissions.lock(tx, claim.submission)
    if submission is None or submission.fence != claim.fence:
        raise Superseded(f"The claim on {claim.submission} has ended.")
    return Locked(instance, submission)


def alone(tx: Transaction, verb: BatchVerb[Request, Result], request: Request) -> Result:
    """Run a batch verb for one request, after waiting for the locks that the verb would skip."""
    hold(tx, request.claim)
    if (result := verb(tx, [request])[0]) is None:
        raise Superseded(f"Another attempt has taken up the claim on {request.claim.submission}.")
    return result


def still_standing(tx: Transaction, claims: list[Claim]) -> dict[Claim, bool]:
    """For each claim that still stands, whether its submission was asked to abort."""
    rows = tx.rows(_STANDING, **parameters(claims))
    current = {(row["id"], row["fence"]): bool(row["abort_requested"]) for row in rows}
    return {claim: current[key] for claim in claims if (key := (claim.submission, claim.fence)) in current}


def _lock(tx: Transaction, uid: str) -> InstanceRow:
    if (instance := instances.lock(tx, uid)) is None:
        raise InstanceDeleted(f"Instance {uid} was deleted.")
    return instance
