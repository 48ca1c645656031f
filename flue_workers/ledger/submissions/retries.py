"""An operator's retry of a failed submission."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from flue_workers import refusals
from flue_workers.definition import AgentDefinition
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import schedules
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.submissions import admission, fence, submissions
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
        raise refusals.not_failed(failed.outcome)
    if failed.parent_id is not None:
        raise refusals.parent_was_told(failed.parent_id)
    instance = fence.hold(tx, failed.instance_uid)
    if earlier := tx.rows(_RETRIED_BY, id=failed.id)[0]["retried_by"]:
        return Retried(earlier, deduplicated=True)
    stored = submissions.message(tx, failed.id)
    if failed.kind == "callback":
        # The same identity gives its steps the same idempotency keys.
        place = {"instance_uid": instance.uid, "tenant": instance.tenant, "agent": instance.agent}
        retry_id = schedules.enqueue_callback(tx, stored, **place, timeout=agent.timeout, schedule_id=None)
    else:
        message = stream.restored_message(tx, instance.uid, stored)
        request = admission.AdmitRequest(
            agent=agent, message=message, when_busy="queue", traceparent=traceparent
        )
        retry_id = admission.admit_to(tx, instance, request, limits).submission_id
    tx.update(schema.submissions, failed.id, retried_by=retry_id)
    return Retried(retry_id, deduplicated=False)
