"""Turns the ledger's typed reports into the JSON that the API sends."""

from flue_workers.conversation.encoding import Json, loads, present, timestamp
from flue_workers.conversation.timeline import Attempt, Child, Span
from flue_workers.engine.monitoring.holdups import Holdup
from flue_workers.engine.monitoring.overview import Overview, Point
from flue_workers.ledger.instances.schedules import ScheduleRow
from flue_workers.ledger.reports import reports
from flue_workers.ledger.reports.listing import OpenRequest
from flue_workers.ledger.reports.summaries import InstanceSummary, SubmissionSummary
from flue_workers.ledger.rows import SubmissionRow

_EXAMPLES = 10


def instance_summary(summary: InstanceSummary) -> Json:
    instance = summary.instance
    return present(
        uid=instance.uid,
        tenant=instance.tenant,
        agent=instance.agent,
        name=instance.address.name,
        path=instance.path,
        parentUid=instance.parent_uid,
        owner=instance.owner,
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
        kind=submission.kind,
        subject=submission.subject,
        cause=summary.cause,
        finishReason=submission.finish_reason,
        dismissedAt=summary.dismissed_at and timestamp(summary.dismissed_at),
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


def failure_group(group_id: str, members: list[SubmissionSummary]) -> Json:
    """`members` are the newest first."""
    examples = [listed_submission(each._replace(cause=None)) for each in members[:_EXAMPLES]]
    rows = [each.submission for each in members]
    return present(
        id=group_id,
        error=examples[0]["error"],
        cause=members[0].cause,
        agents=sorted({each.agent for each in rows}),
        lastAt=timestamp(max(each.settled_at or 0 for each in rows)),
        submissionIds=[each.id for each in rows],
        retryableIds=[each.id for each in rows if each.parent_id is None],
        examples=examples,
    )


def listed_request(request: OpenRequest) -> Json:
    uid = request.wait.instance_uid
    return request.wait.request(seen_from=uid) | {
        "requestId": request.wait.id,
        "tenant": request.tenant,
        "uid": uid,
    }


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
    return present(
        reason=holdup.reason,
        message=holdup.message,
        submissionIds=holdup.blockers,
        events=holdup.events,
        until=holdup.until and timestamp(holdup.until),
    )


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
        result=span.result,
        request=span.request,
        cause=span.cause,
        retryAt=span.retry_at and timestamp(span.retry_at),
        child=span.child and _child(span.child),
    )


def _child(child: Child) -> Json:
    return present(
        submissionId=child.submission_id,
        uid=child.uid,
        agent=child.agent,
        status=reports.PUBLIC_STATUS.get(child.status, child.status),
        outcome=child.outcome,
    )


def overview(overview: Overview) -> Json:
    return {
        "now": timestamp(overview.now),
        "queued": overview.queued,
        "running": overview.running,
        "waiting": overview.waiting,
        "approvals": overview.approvals,
        "callbacks": {"queued": overview.queued_callbacks, "running": overview.running_callbacks},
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
