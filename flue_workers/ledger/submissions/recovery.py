"""Taking claims back from attempts that were lost, cut off or overdue."""

from typing import Any, Literal

from sqlalchemy import bindparam, select

from flue_workers.conversation import closing, settlements
from flue_workers.conversation.settlements import Settlement
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue, Interrupted, StopDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, SubmissionRow, WorkerRow
from flue_workers.ledger.submissions import attempts, claims, fence, settling, submissions
from flue_workers.ledger.submissions.submissions import IS_RUNNING, WITH_INSTANCE

Cause = Literal["crashed", "crashed_among_others", "bystander", "timed_out", "worker_lost", "handed_over"]

#: After this many deaths in shared processes, even an attempt that was in no tool becomes a suspect.
_UNSUSPECTED_CRASHES = 2
#: Past this wait for a worker to take up a claim, its task is sent less often.
_SLOW_RESEND = 10.0

_of = schema.submissions.c
_HELD_BY = Query(
    select(_of.id, _of.instance_uid, _of.fence, _of.kind).where(
        _of.worker_id == bindparam("worker"), IS_RUNNING
    )
)
_LOCK_FOR_RELEASE = fence.locking(WITH_INSTANCE)


def held_by(tx: Transaction, worker_id: str) -> list[Claim]:
    rows = tx.rows(_HELD_BY, worker=worker_id)
    return [Claim(row["id"], row["instance_uid"], row["fence"], row["kind"]) for row in rows]


def settle_overdue(tx: Transaction, ids: list[str], workers: list[WorkerRow]) -> int:
    """Settle submissions that are past their deadline, whatever they are doing. Returns how many."""
    overdue = [each for each in submissions.try_lock(tx, ids) if _has_passed(tx, each.submission.deadline)]
    queues = settling.try_lock_queues(tx, overdue)
    settling.take_over(tx, [(queue, _overdue(queue.submissions[0], workers)) for queue in queues])
    return len(queues)


def resend(tx: Transaction, ids: list[str], workers: list[WorkerRow]) -> int:
    """Send claims' tasks again, or take a claim back if its worker will not run it. Returns how many."""
    by_id = {worker.id: worker for worker in workers}
    late = [each for each in submissions.try_lock(tx, ids) if _has_passed(tx, each.submission.resend_at)]
    for instance, submission in late:
        if (worker := by_id.get(submission.worker_id or "")) and worker.takes(submission.agent):
            waited = tx.now - (submission.ready_at or tx.now)
            pause = claims.RESEND_AFTER * (1 if waited < _SLOW_RESEND else 3)
            submissions.save(tx, submission, resend_at=tx.now + pause)
            claims.send(tx, instance, submission)
        else:
            _make_ready(tx, submission, "handed_over", {})
    return len(late)


def release_many(tx: Transaction, ended: list[Claim], cause: Cause) -> int:
    """End claims whose attempts did not settle. Each runs again unless it is out of attempts or time."""
    rows = tx.rows(_LOCK_FOR_RELEASE, **fence.parameters(ended))
    queues = settling.try_lock_queues(tx, [submissions.locked_row(tx, row) for row in rows])
    given_up = []
    for queue in queues:
        submission, blame = queue.submissions[0], {}
        if submission.has_attempt:
            blame = _blame(tx, submission, cause)
            tx.effects.append(Interrupted(submission, cause))
        vars(submission).update(blame)
        if settlement := _reason_to_give_up(tx, submission, cause):
            submissions.save(tx, submission, crashes=submission.crashes)
            given_up.append((queue, settlement))
        else:
            _make_ready(tx, submission, cause, blame)
    settling.take_over(tx, given_up)
    return len(queues)


def release(tx: Transaction, claim: Claim, cause: Cause) -> None:
    """Like `release_many` for one claim, but waits for its locks."""
    if instances.lock(tx, claim.instance) and submissions.lock(tx, claim.submission):
        release_many(tx, [claim], cause)


def _has_passed(tx: Transaction, moment: float | None) -> bool:
    return moment is not None and moment <= tx.now


def _overdue(submission: SubmissionRow, workers: list[WorkerRow]) -> Settlement:
    if submission.abort_requested:
        return settlements.aborted()
    if submission.has_attempt:
        cause = ""
    elif submission.status == "waiting":
        cause = "It was waiting to try its model again."
    elif any(worker.takes(submission.agent) for worker in workers):
        cause = "It was waiting for a free slot."
    else:
        cause = f"No worker serves the agent {submission.agent!r}."
    return settlements.timed_out(submission.timeout, cause)


def _blame(tx: Transaction, submission: SubmissionRow, cause: Cause) -> dict[str, Any]:
    """Spend an attempt only where the submission may be at fault, and set suspects apart."""
    is_shared = cause == "crashed_among_others"
    is_suspect = cause == "crashed" or (is_shared and _may_have_crashed_it(tx, submission))
    return {
        "crashes": submission.crashes + (is_suspect or cause == "worker_lost"),
        "shared_crashes": submission.shared_crashes + is_shared,
        "isolate": bool(submission.isolate) or is_suspect,
    }


def _may_have_crashed_it(tx: Transaction, submission: SubmissionRow) -> bool:
    """A callback is the user's code throughout. A reply runs the user's code mostly in its tools."""
    return (
        submission.kind == "callback"
        or submission.shared_crashes >= _UNSUSPECTED_CRASHES
        or closing.has_running_tool(
            stream.read_since(tx, submission.instance_uid, submission.first_batch).notes
        )
    )


def _reason_to_give_up(tx: Transaction, submission: SubmissionRow, cause: Cause) -> Settlement | None:
    if submission.abort_requested:
        return settlements.aborted()
    is_late = submission.kind == "message" and submission.has_attempt and _has_passed(tx, submission.deadline)
    if cause == "timed_out" or is_late:
        return settlements.timed_out(submission.timeout)
    if submission.crashes < submission.max_attempts:
        return None
    first_batch = submission.first_batch
    has_begun = first_batch is None or stream.head(tx, submission.instance_uid) >= first_batch
    return settlements.out_of_attempts(submission.crashes, submission.max_attempts, input_applied=has_begun)


def _make_ready(tx: Transaction, submission: SubmissionRow, cause: Cause, blame: dict[str, Any]) -> None:
    if submission.has_attempt:
        tx.effects.append(StopDue(submission.instance_uid))
    attempts.end(tx, submission, cause)
    # A callback starts again from its first line, so each of its claims gets the whole time.
    deadline = submission.deadline if submission.kind == "message" else None
    submissions.save(
        tx, submission, status="ready", deadline=deadline, **claims.unclaimed(submission), **blame
    )
    tx.effects.append(DriveDue())
