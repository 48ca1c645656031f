"""What the API tells about one submission or instance."""

from flue_workers.conversation.encoding import Json, loads, present, timestamp
from flue_workers.ledger.db.transaction import Query, Row, Transaction, constant
from flue_workers.ledger.instances.deletion import SUBTREE
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import waits as waits_table
from flue_workers.ledger.submissions import attempts, submissions, usage
from flue_workers.ledger.waits import waits

#: Clients are told of fewer states than the ledger keeps.
PUBLIC_STATUS = {"ready": "queued", "joined": "running"}

_OPEN_REQUESTS = Query(
    waits.WAIT.join(SUBTREE, SUBTREE.c.uid == waits_table.c.instance_uid)
    .where(waits.IS_OPEN, waits_table.c.kind != constant("delegation"))
    .order_by(waits_table.c.asked_at, waits_table.c.id)
)


def summary(submission: SubmissionRow) -> Json:
    return present(
        submissionId=submission.id,
        status=PUBLIC_STATUS.get(submission.status, submission.status),
        outcome=submission.outcome,
        error=submission.error and loads(submission.error),
        answeredBySubmissionId=submission.answered_by,
        admittedAt=timestamp(submission.admitted_at),
        settledAt=submission.settled_at and timestamp(submission.settled_at),
        deadline=submission.deadline and timestamp(submission.deadline),
    )


def submission_report(tx: Transaction, instance: InstanceRow, submission_id: str) -> Json | None:
    submission = submissions.get(tx, submission_id)
    if submission is None or submission.instance_uid != instance.uid:
        return None
    own = submission.usage if submission.status == "settled" else usage.of_unsettled(tx, submission)
    return summary(submission) | {
        "attempts": [_attempt(row) for row in attempts.of_submission(tx, submission.id)],
        "usage": own.report(),
        "totalUsage": (own + usage.of_descendants(tx, submission)).report(),
    }


def _attempt(row: Row) -> Json:
    return present(
        number=row["number"],
        worker=row["worker"],
        taskId=row["task_id"],
        startedAt=timestamp(row["started_at"]),
        endedAt=row["ended_at"] and timestamp(row["ended_at"]),
        reason=row["reason"],
    )


def open_requests(tx: Transaction, uid: str) -> list[Json]:
    """What the instance and its subtree are waiting to be answered."""
    return [waits.wait_row(row).request(seen_from=uid) for row in tx.rows(_OPEN_REQUESTS, uid=uid)]
