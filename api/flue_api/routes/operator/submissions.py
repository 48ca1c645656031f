"""Finding submissions, seeing what they did or wait for, aborting them and retrying them."""

from typing import Literal

from fastapi import Response

from flue_api.auth.targets import guarded_router
from flue_api.http import wire
from flue_api.http.models import Aborted
from flue_api.http.responses import json_response
from flue_api.routes.operator.models import Retried, SubmissionDetail, SubmissionPage
from flue_api.routes.operator.viewers import AsViewer, Limit, Text, no_such_submission
from flue_workers.conversation.encoding import present
from flue_workers.conversation.settlements import Outcome
from flue_workers.conversation.usage import Usage
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.monitoring.holdups import holdup
from flue_workers.errors import Refusal
from flue_workers.ledger.reports import listing, summaries, timelines
from flue_workers.ledger.submissions import retries, settling, usage

router = guarded_router("Operator")


@router.get("/admin/submissions", response_model=SubmissionPage)
async def list_submissions(
    viewer: AsViewer,
    agent: Text = None,
    instance: Text = None,
    search: Text = None,
    status: Literal["queued", "running", "waiting", "settled"] | None = None,
    outcome: Outcome | None = None,
    cursor: Text = None,
    limit: Limit = 50,
) -> Response:
    """The newest first. `instance` is a `uid`. `search` is an id, or part of a path or a message's start."""
    filters = listing.Filters(
        tenant=viewer.tenant,
        agent=agent,
        instance=instance,
        search=search,
        status=status,
        outcome=outcome,
        cursor=cursor,
    )
    page = await viewer.runtime.read(listing.list_submissions, filters, limit)
    return json_response(
        present(submissions=[*map(wire.listed_submission, page.items)], nextCursor=page.cursor)
    )


@router.get("/admin/submissions/{submission_id}", response_model=SubmissionDetail)
async def inspect_submission(viewer: AsViewer, submission_id: str) -> Response:
    """Why it is waiting, if it is, and the timeline of its attempts."""
    runtime, (_, submission) = viewer.runtime, await viewer.submission(submission_id)
    if (listed := await runtime.read(summaries.one_submission, submission.id)) is None:
        raise no_such_submission()
    attempts = await runtime.read(timelines.of_submission, submission)
    own = sum((attempt.usage for attempt in attempts), Usage())
    held_up = await runtime.read(holdup, submission, runtime.app, runtime.settings)
    detail = present(
        holdup=held_up and wire.holdup(held_up),
        attempts=[wire.attempt_timeline(attempt) for attempt in attempts],
        usage=own.report(),
        totalUsage=(own + await runtime.read(usage.of_descendants, submission)).report(),
        traceId=submission.traceparent and submission.traceparent.split("-")[1],
    )
    return json_response(wire.listed_submission(listed) | detail)


@router.post("/admin/submissions/{submission_id}/abort", response_model=Aborted)
async def abort_submission(viewer: AsViewer, submission_id: str) -> Response:
    """`aborted` is false if it had already settled."""
    instance, submission = await viewer.submission(submission_id)
    aborted = await viewer.runtime.write(settling.abort_submission, instance.uid, submission.id)
    return json_response({"aborted": aborted})


@router.post("/admin/submissions/{submission_id}/retry", status_code=202, response_model=Retried)
async def retry_submission(viewer: AsViewer, submission_id: str) -> Response:
    """Send a failed submission's message again, as a new one. Repeating this returns that same one."""
    runtime, (instance, failed) = viewer.runtime, await viewer.submission(submission_id)
    agent = runtime.app.agents.get(instance.agent)
    if agent is None or (not agent.takes_messages and failed.kind == "message"):
        raise Refusal(409, "retry_conflict", f"The agent {instance.agent!r} no longer takes messages.")
    with tracing.span("flue.admit", None, conversation=instance.path, retry_of=failed.id):
        retried = await runtime.write(retries.retry, failed, agent, tracing.traceparent(), runtime.settings)
    return json_response({"submissionId": retried.submission_id, "deduplicated": retried.deduplicated}, 202)
