"""Finds a submission by its id alone, for protocols whose URLs name no instance."""

from dataclasses import dataclass

from fastapi import Request

from flue_api.auth.targets import Target, reach
from flue_api.server import server_of
from flue_workers.address import is_storable
from flue_workers.conversation.inputs import Message
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import submissions


@dataclass(frozen=True)
class Found:
    target: Target
    submission: SubmissionRow
    message: Message
    #: The number of the stream's last batch.
    head: int
    #: A batch before its reply, and by which it had not settled.
    start: int


async def find_submission(request: Request, submission_id: str, *, write: bool) -> Found | None:
    """None if the caller's tenant has no such submission. Refuses a caller that may not reach it."""
    tenant = request.scope["flue.access"].principal.tenant
    if not is_storable(submission_id):
        return None
    if (found := await server_of(request).runtime.read(_find, tenant, submission_id)) is None:
        return None
    instance, submission, message, head, start = found
    target = await reach(request, instance.address, write=write, creates=False)
    return Found(target, submission, message, head, start)


def _find(
    tx: Transaction, tenant: str, submission_id: str
) -> tuple[InstanceRow, SubmissionRow, Message, int, int] | None:
    submission = submissions.get(tx, submission_id)
    if submission is None or submission.tenant != tenant or submission.kind != "message":
        return None
    if (instance := instances.get(tx, submission.instance_uid)) is None:
        return None
    message = Message.from_stored(submissions.message(tx, submission_id))
    head = stream.head(tx, instance.uid)
    return instance, submission, message, head, _start(tx, submission, head)


def _start(tx: Transaction, submission: SubmissionRow, head: int) -> int:
    if submission.first_batch is None:
        # Again, since it may have begun before the head was read.
        submission = submissions.get(tx, submission.id) or submission
    if submission.first_batch is not None:
        return min(submission.first_batch - 1, head)
    return 0 if submission.status == "settled" else head


def admitted_at(submission_id: str) -> float:
    """In seconds since 1970. It is read from the id, which begins with its time in milliseconds."""
    return int(submission_id.removeprefix("sub_")[:11], 16) / 1000
