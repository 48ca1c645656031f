"""Turns the ledger's typed reports into the JSON that the API sends."""

from flue_workers.conversation.encoding import Json, loads, present, timestamp
from flue_workers.conversation.timeline import Attempt, Span
from flue_workers.engine.monitoring.holdups import Holdup
from flue_workers.engine.monitoring.overview import Overview, Point
from flue_workers.ledger.instances.schedules import ScheduleRow
from flue_workers.ledger.reports import reports
from flue_workers.ledger.reports.listing import OpenRequest
from flue_workers.ledger.reports.summaries import InstanceSummary, SubmissionSummary
from flue_workers.ledger.rows import SubmissionRow


def instance_summary(summary: InstanceSummary) -> Json:
    instance = summary.instance
    return present(
        uid=instance.uid,
        tenant=instance.tenant,
        agent=instance.agent,
        name=instance.address.name,
        path=instance.path,
        parentUid=instance.parent_uid,
        title=summary.title,
        status=summary.status,
        lastOutcome=summary.last_outcome,
        submissions=instance.admitted_seq,
        unsettled=instance.unsettled,
        createdAt=timestamp(instance.created_at),
        activeAt=timestamp(summary.active_at),
    )


def submission_status(submission: SubmissionRow) -> Json:
    return present(
        submissionId=submission.id,
        status=reports.PUBLIC_STATUS.get(submission.status, submission.status),
        outcome=submission.outcome,
        error=submission.error and loads(submission.error),
        answeredBySubmissionId=submission.answered_by,
        admittedAt=timestamp(submission.admitted_at),
        settledAt=submission.settled_at and timestamp(submission.settled_at),
        deadline=submission.deadline and timestamp(submission.deadline),
    )


def submission_report(report: reports.SubmissionReport) -> Json:
    return submission_status(report.submission) | {
        "attempts": [_attempt(each) for each in report.attempts],
        "usage": report.usage.report(),
        "totalUsage": report.total_usage.report(),
    }


def listed_submission(summary: SubmissionSummary) -> Json:
    submission = summary.submission
    return submission_status(submission) | present(
        tenant=submission.tenant,
        agent=submission.agent,
        uid=submission.instance_uid,
        path=summary.path,
        preview=summary.preview,
        attemptCount=submission.attempts,
        parentSubmissionId=submission.parent_id,
        retriedBySubmissionId=summary.retried_by,
        usage=submission.usage.report(),
    )


def listed_request(request: OpenRequest) -> Json:
    uid = request.wait.instance_uid
    return request.wait.request(seen_from=uid) | {"tenant": request.tenant, "uid": uid}


def schedule(schedule: ScheduleRow) -> Json:
    return present(
        id=schedule.id,
        callback=schedule.callback,
        nextAt=timestamp(schedule.next_at),
        every=schedule.every,
        cron=schedule.cron,
        timezone=schedule.timezone,
        key=schedule.key,
        running=schedule.due_at is None,
    ) | {"payload": loads(schedule.payload)}


def holdup(holdup: Holdup) -> Json:
    return present(reason=holdup.reason, message=holdup.message, submissionIds=holdup.blockers)


def attempt_timeline(attempt: Attempt) -> Json:
    return _attempt(attempt) | {
        "spans": [_span(span) for span in attempt.spans],
        "usage": attempt.usage.report(),
    }


def _attempt(attempt: Attempt) -> Json:
    return present(
        number=attempt.number,
        worker=attempt.worker,
        taskId=attempt.task_id,
        startedAt=timestamp(attempt.started_at),
        endedAt=attempt.ended_at and timestamp(attempt.ended_at),
        reason=attempt.reason,
    )


def _span(span: Span) -> Json:
    return present(
        kind=span.kind,
        name=span.name,
        status=span.status,
        startedAt=timestamp(span.started_at),
        firstTokenAt=span.first_token_at and timestamp(span.first_token_at),
        endedAt=span.ended_at and timestamp(span.ended_at),
        toolCallId=span.call_id,
        usage=span.usage and span.usage.report(),
    )


def overview(overview: Overview) -> Json:
    return {
        "now": timestamp(overview.now),
        "queued": overview.queued,
        "running": overview.running,
        "waiting": overview.waiting,
        "approvals": overview.approvals,
        "oldestQueuedSeconds": overview.oldest_queued_seconds,
        "stepSeconds": overview.step_seconds,
        "truncated": overview.is_truncated,
        "series": [_point(point) for point in overview.series],
    }


def _point(point: Point) -> Json:
    return present(
        at=timestamp(point.at),
        admitted=point.admitted,
        backlog=point.backlog,
        **{outcome: point.outcomes[outcome] for outcome in ("completed", "failed", "aborted")},
        waitP50=point.wait_quantile(0.5),
        waitP95=point.wait_quantile(0.95),
        durationP50=point.duration_quantile(0.5),
        durationP95=point.duration_quantile(0.95),
    )
