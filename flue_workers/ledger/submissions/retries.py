"""An operator's retry of a failed submission."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from flue_workers.definition import AgentDefinition
from flue_workers.errors import Refusal
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.transaction import Query, Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.submissions import admission, submissions
from flue_workers.settings import Settings

_of = schema.submissions.c
_RETRIED_BY = Query(select(_of.retried_by).where(_of.id == bindparam("id")))


class Retried(NamedTuple):
    submission_id: str
    deduplicated: bool


def retry(
    tx: Transaction, failed: SubmissionRow, agent: AgentDefinition, traceparent: str | None, limits: Settings
) -> Retried:
    """Admit the same message again, at the end of the line. A submission is retried at most once."""
    if failed.outcome != "failed":
        message = f"Only a failed submission can be retried, and this one is {failed.outcome or 'unsettled'}."
        raise Refusal(409, "retry_conflict", message)
    if failed.parent_id is not None:
        message = "This was delegated work, and its parent has already been told that it failed."
        raise Refusal(409, "retry_conflict", message, meta={"parentSubmissionId": failed.parent_id})
    instance = instances.hold(tx, failed.instance_uid)
    if earlier := tx.rows(_RETRIED_BY, id=failed.id)[0]["retried_by"]:
        return Retried(earlier, deduplicated=True)
    sending = admission.AdmitRequest(
        agent=agent,
        message=stream.restored_message(tx, failed.instance_uid, submissions.message(tx, failed.id)),
        when_busy="queue",
        traceparent=traceparent,
    )
    admission.admit_to(tx, instance, sending, limits)
    tx.update(schema.submissions, failed.id, retried_by=sending.id)
    return Retried(sending.id, deduplicated=False)
