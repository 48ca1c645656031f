"""A user reaches only the instances that they own. This is checked under the instance's lock."""

from dataclasses import dataclass

from flue_workers import refusals
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow


@dataclass(frozen=True)
class Requester:
    #: Becomes the owner of a root that the request creates.
    subject: str | None = None
    only_own: bool = False


ANYONE = Requester()


def check(tx: Transaction, instance: InstanceRow, requester: Requester, *, created: bool) -> None:
    if requester.only_own and instance.owner != requester.subject:
        raise refusals.not_yours()
