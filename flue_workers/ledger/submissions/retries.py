"""Asking the model again in the same conversation: a redo, and an operator's retry of a failure."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import bindparam, select

from flue_workers import refusals
from flue_workers.access import Caller
from flue_workers.conversation import redoing
from flue_workers.conversation.batch import BEGINNING, Batch
from flue_workers.conversation.encoding import Json, loads
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.transcript import Transcript
from flue_workers.definition import AgentDefinition
from flue_workers.ledger import schema, stream, turns
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import ownership, schedules
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import admission, fence, submissions
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted
from flue_workers.ledger.waits import events
from flue_workers.settings import Settings

_of = schema.submissions.c
_RETRIED_BY = Query(select(_of.retried_by).where(_of.id == bindparam("id")))


class Retried(NamedTuple):
    submission_id: str
    deduplicated: bool


def retry(
    tx: Transaction, failed: SubmissionRow, agent: AgentDefinition, traceparent: str | None, limits: Settings
) -> Retried:
    """Admit the same message again, at the end of the queue. A submission is retried at most once."""
    if failed.outcome != "failed":
        raise refusals.not_failed(failed.outcome)
    if failed.parent_id is not None:
        raise refusals.parent_was_told(failed.parent_id)
    instance = fence.hold(tx, failed.instance_uid)
    if earlier := tx.rows(_RETRIED_BY, id=failed.id)[0]["retried_by"]:
        return Retried(earlier, deduplicated=True)
    stored = submissions.message(tx, failed.id)
    stored["redo"] = retry_of([*retried_ids(stored), failed.id])
    if failed.kind == "callback":
        # The same identity gives its steps the same idempotency keys.
        place = {"instance_uid": instance.uid, "tenant": instance.tenant, "agent": instance.agent}
        retry_id = schedules.enqueue_callback(tx, stored, **place, timeout=agent.timeout, schedule_id=None)
    else:
        message = replace(Message.from_stored(stored), redo=stored["redo"])
        request = AdmitRequest(agent=agent, message=message, when_busy="queue", traceparent=traceparent)
        retry_id = admission.admit_to(tx, instance, request, limits).submission_id
        events.pass_to_retry(tx, instance, failed)
    tx.update(schema.submissions, failed.id, retried_by=retry_id)
    return Retried(retry_id, deduplicated=False)


def retry_of(ids: list[str]) -> Json:
    """The `redo` of a message that retries these submissions, the first one first."""
    return {"of": ids[-1], "mode": "retry", "earlier": ids[:-1]}


def retried_ids(stored: Json) -> list[str]:
    """The failed submissions that a stored message retries, the first one first."""
    redone = stored.get("redo", {})
    return [*redone.get("earlier", ()), redone["of"]] if redone.get("mode") == "retry" else []


def redo(
    tx: Transaction, instance: InstanceRow, submission_id: str, request: AdmitRequest, limits: Settings
) -> Admitted:
    """Abort what is unsettled, and admit a message in place of this submission's and all after it.

    The attempt that answers it takes those back, since an aborted one may be writing until then.
    """
    ownership.check(tx, instance, request.requester, created=False)
    transcript = Transcript(_turns_about(tx, instance, submission_id).chunks)
    queue = submissions.lock_queue(tx, instance)
    shown = transcript.input_of(submission_id)
    if shown is None and all(each.id != submission_id for each in queue):
        taken_back = (
            each for each in reversed(transcript.replaced) if each.get("submissionId") == submission_id
        )
        if (earlier := next(taken_back, None)) is None:
            raise redoing.unknown_message()
        if not _repeats(tx, earlier["replacedBy"], submission_id, request.message):
            raise redoing.already_replaced(earlier["replacedBy"])
        return Admitted(earlier["replacedBy"], instance.uid, BEGINNING, deduplicated=True)
    if queue and not queue[-1].abort_requested and _repeats(tx, queue[-1].id, submission_id, request.message):
        return Admitted(queue[-1].id, instance.uid, BEGINNING, deduplicated=True)

    is_same = shown is not None and _content(request.message) == _content(
        same_message(tx, instance, submission_id)
    )
    message = replace(
        request.message, redo={"of": submission_id, "mode": "regenerate" if is_same else "edit"}
    )
    admitted = admission.admit_to(
        tx, instance, replace(request, message=message, when_busy="interrupt"), limits
    )
    if (row := _row_of(tx, instance, submission_id)) and row.outcome == "failed":
        tx.update(schema.submissions, row.id, retried_by=admitted.submission_id)
    return admitted


def stream_for_redo(tx: Transaction, uid: str, submission_id: str) -> Batch:
    """All the chunks, since a redo sends the whole transcript again, and as few notes as it needs."""
    notes = [note for each in stream.read_notes(tx, {uid: 0}).get(uid, []) for note in loads(each)]
    if not redoing.can_redo_from(notes, submission_id):
        notes = stream.read_every_note(tx, uid)
    return Batch(stream.read_every_chunk(tx, uid), notes)


def same_message(
    tx: Transaction, instance: InstanceRow, submission_id: str, caller: Caller | None = None
) -> Message:
    """A submission's message, to be sent again.

    A user must be given as `caller`, or they could run tools as whoever first sent it.
    """
    if _row_of(tx, instance, submission_id):
        message = Message.from_stored(submissions.message(tx, submission_id))
    else:
        message = Message.from_stored(
            redoing.stored_form(_turns_about(tx, instance, submission_id), submission_id)
        )
    return message if caller is None else replace(message, caller=caller)


def _turns_about(tx: Transaction, instance: InstanceRow, submission_id: str) -> Batch:
    after, last = turns.about(tx, instance.uid, submission_id)
    return stream.read_since(tx, instance.uid, after + 1, last)


def _row_of(tx: Transaction, instance: InstanceRow, submission_id: str) -> SubmissionRow | None:
    row = submissions.get(tx, submission_id)
    return row if row and row.instance_uid == instance.uid and row.kind == "message" else None


def _repeats(tx: Transaction, earlier_id: str, submission_id: str, message: Message) -> bool:
    """Whether the submission `earlier_id` was this same redo, sent before."""
    if submissions.get(tx, earlier_id) is None:
        return False
    earlier = submissions.message(tx, earlier_id)
    is_of_it = earlier.get("redo", {}).get("of") == submission_id
    return is_of_it and _content(Message.from_stored(earlier)) == _content(message)


def _content(message: Message) -> list[object]:
    """What a person would compare. A client that sends a file again gives it a new id."""
    files = [(file["mediaType"], file["size"], file.get("filename")) for file in message.stored()["files"]]
    return [message.body, message.signal, files]
