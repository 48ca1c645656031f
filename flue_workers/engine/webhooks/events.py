"""The events that webhooks report. They hold ids and never a conversation's content."""

from collections.abc import Sequence

from flue_workers.conversation.encoding import Json, dumps, present, timestamp
from flue_workers.ledger.cluster import deliveries
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import Asked, DriveDue, Effect, Settled
from flue_workers.ledger.rows import InstanceRow

_REQUEST_FIELDS = ("submissionId", "toolCallId", "toolName", "kind", "expiresAt")


def add_to_outbox(urls: Sequence[str], tx: Transaction) -> None:
    """Runs in the transaction that caused the events, so each is stored exactly if it happened."""
    events = [event for effect in tx.effects if (event := _event(effect))]
    for kind, instance, fields in events:
        payload = dumps({"type": kind, "timestamp": timestamp(tx.now), "data": _identity(instance) | fields})
        for url in urls:
            deliveries.add(tx, instance, url, payload)
    if events:
        tx.effects.append(DriveDue())


def _event(effect: Effect) -> tuple[str, InstanceRow, Json] | None:
    match effect:
        case Settled(instance=instance, submission=submission, settlement=settlement):
            return (
                "submission.settled",
                instance,
                present(
                    submissionId=submission.id,
                    outcome=settlement.outcome,
                    errorType=settlement.error and settlement.error["type"],
                    answeredBySubmissionId=submission.answered_by,
                ),
            )
        case Asked(instance=instance, request=request):
            fields = {name: request[name] for name in _REQUEST_FIELDS if name in request}
            return "approval.requested", instance, fields
    return None


def _identity(instance: InstanceRow) -> Json:
    return {"tenant": instance.tenant, "agent": instance.agent, "path": instance.path, "uid": instance.uid}
