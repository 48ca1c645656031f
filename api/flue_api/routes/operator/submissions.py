"""Finding submissions, seeing what they did or wait for, and aborting them."""

from typing import Annotated, Literal

from fastapi import Query, Response

from flue_api.auth.targets import guarded_router
from flue_api.http import wire
from flue_api.http.models import Aborted
from flue_api.http.responses import json_response
from flue_api.routes.operator.models import SubmissionDetail, SubmissionPage
from flue_api.routes.operator.viewers import AsViewer, Limit, Text, no_such_submission
from flue_workers.conversation.encoding import present
from flue_workers.conversation.settlements import Outcome
from flue_workers.conversation.timeline import SpanStatus
from flue_workers.conversation.usage import Usage
from flue_workers.engine.monitoring.holdups import holdup
from flue_workers.ledger.reports import listing, summaries, timelines
from flue_workers.ledger.rows import Kind
from flue_workers.ledger.submissions import settling, usage

router = guarded_router("Operator")


@router.get("/admin/submissions", response_model=SubmissionPage)
async def list_submissions(
    viewer: AsViewer,
    agent: Text = None,
    instance: Text = None,
    search: Text = None,
    status: Literal["queued", "running", "waiting", "settled"] | None = None,
    outcome: Outcome | None = None,
    kind: Kind = "message",
    cursor: Text = None,
    limit: Limit = 50,
) -> Response:
    """The newest first. `instance` is a `uid`. `search` is an id, or words of its message or reply."""
    filters = listing.Filters(
        tenant=viewer.tenant,
        agent=agent,
        instance=instance,
        search=search,
        status=status,
        outcome=outcome,
        kind=kind,
        cursor=cursor,
    )
    return json_response(
        await viewer.page("submissions", listing.list_submissions, wire.listed_submission, filters, limit)
    )


@router.get("/admin/submissions/{submission_id}", response_model=SubmissionDetail)
async def inspect_submission(
    viewer: AsViewer,
    submission_id: str,
    offset: Annotated[int, Query(alias="spanOffset", ge=0)] = 0,
    limit: Annotated[int, Query(alias="spanLimit", ge=0, le=1000)] = 200,
    status: Annotated[SpanStatus | None, Query(alias="spanStatus")] = None,
) -> Response:
    """Why it is waiting, if it is, and the timeline of its attempts, with one page of their spans."""
    runtime, (_, submission) = viewer.runtime, await viewer.submission(submission_id)
    if not (listed := await runtime.read(summaries.of_submissions, [submission.id])):
        raise no_such_submission()
    attempts, span_count = await runtime.read(timelines.page, submission, status, offset, limit)
    delegating = {span.child_id: span for attempt in attempts for span in attempt.spans if span.child_id}
    children = await runtime.read(summaries.of_submissions, list(delegating))
    timelines.add_children(delegating, await viewer.visible(children))
    own = sum((attempt.usage for attempt in attempts), Usage())
    held_up = await runtime.read(holdup, submission, runtime.app, runtime.settings)
    detail = present(
        holdup=held_up and wire.holdup(held_up),
        attempts=[wire.attempt_timeline(attempt) for attempt in attempts],
        spanCount=span_count,
        usage=own.report(),
        totalUsage=(own + await runtime.read(usage.of_descendants, submission)).report(),
        traceId=submission.traceparent and submission.traceparent.split("-")[1],
    )
    return json_response(wire.listed_submission(listed[0]) | detail)


@router.post("/admin/submissions/{submission_id}/abort", response_model=Aborted)
async def abort_submission(viewer: AsViewer, submission_id: str) -> Response:
    """`aborted` is false if it had already settled."""
    instance, submission = await viewer.submission(submission_id)
    aborted = await viewer.runtime.write(settling.abort_submission, instance.uid, submission.id)
    return json_response({"aborted": aborted})
