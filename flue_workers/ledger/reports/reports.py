"""What the API tells about one submission or instance."""

from typing import NamedTuple

from flue_workers.conversation.timeline import Attempt
from flue_workers.conversation.usage import Usage
from flue_workers.conversation.waits import Wait
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances.deletion import SUBTREE
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import waits as waits_table
from flue_workers.ledger.submissions import attempts, submissions, usage
from flue_workers.ledger.waits import waits

#: Clients are told of fewer states than the ledger keeps.
PUBLIC_STATUS = {"ready": "queued", "joined": "running"}

_OPEN_REQUESTS = Query(
    waits.WAIT.join(SUBTREE, SUBTREE.c.uid == waits_table.c.instance_uid)
    .where(waits.IS_OPEN, waits.IS_REQUEST)
    .order_by(waits_table.c.asked_at, waits_table.c.id)
)


class SubmissionReport(NamedTuple):
    submission: SubmissionRow
    attempts: list[Attempt]
    usage: Usage
    #: With that of the work that it delegated.
    total_usage: Usage


def submission_report(tx: Transaction, instance: InstanceRow, submission_id: str) -> SubmissionReport | None:
    submission = submissions.get(tx, submission_id)
    if submission is None or submission.instance_uid != instance.uid:
        return None
    own = submission.usage if submission.status == "settled" else usage.of_unsettled(tx, submission)
    total = own + usage.of_descendants(tx, submission)
    return SubmissionReport(submission, attempts.of_submissions(tx, [submission.id]), own, total)


def open_requests(tx: Transaction, uid: str) -> list[Wait]:
    """What the instance and its subtree are waiting to be answered."""
    return [waits.wait_row(row) for row in tx.rows(_OPEN_REQUESTS, uid=uid)]
