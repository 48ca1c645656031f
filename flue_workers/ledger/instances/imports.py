"""Starting a conversation from a history that was made elsewhere."""

from dataclasses import dataclass, field

from flue_workers import refusals
from flue_workers.address import Address
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.inputs import Attachment
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import attachments, instances
from flue_workers.ledger.instances.ownership import Requester
from flue_workers.ledger.rows import InstanceRow


@dataclass
class Imported:
    batches: list[Batch] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    title: str | None = None


def create(
    tx: Transaction,
    address: Address,
    creatable: list[bool],
    history: Imported,
    requester: Requester,
    *,
    max_children: int,
) -> InstanceRow:
    instance, created = instances.reach(
        tx, address, creatable, max_children=max_children, requester=requester
    )
    if not created:
        raise refusals.instance_exists(instance.uid)
    seed(tx, instance, history)
    return instance


def seed(tx: Transaction, instance: InstanceRow, history: Imported) -> None:
    """Give an instance that this transaction created its first batches, which are numbered from 1."""
    instances.save(tx, instance, title=history.title)
    for number, batch in enumerate(history.batches, start=1):
        stream.append_locked(tx, instance.uid, batch, number)
    for file in history.attachments:
        attachments.add(tx, instance.uid, file)
