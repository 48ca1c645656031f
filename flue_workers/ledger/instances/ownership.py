"""A user reaches only the instances that they own. This is checked under the instance's lock."""

from dataclasses import dataclass

from flue_workers import refusals
from flue_workers.ledger.cluster import keys
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow


@dataclass(frozen=True)
class Requester:
    """The client that a verb acts for."""

    #: Becomes the owner of a root that the request creates.
    subject: str | None = None
    #: Refuse an instance that `subject` does not own.
    only_own: bool = False
    #: The browser token that the request came with.
    token_id: str | None = None


ANYONE = Requester()


def require_owner(instance: InstanceRow, requester: Requester) -> None:
    if requester.only_own and instance.owner != requester.subject:
        raise refusals.not_yours()


def check(tx: Transaction, instance: InstanceRow, requester: Requester, *, created: bool) -> None:
    require_owner(instance, requester)
    # A delete may have ended the token since its request began, and must not be undone by that request.
    if created and requester.token_id is not None and not keys.still_valid(tx, [requester.token_id]):
        raise refusals.unauthorized("The token has expired or was revoked.")
