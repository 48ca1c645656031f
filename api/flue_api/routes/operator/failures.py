"""Failures that nobody has dealt with: grouping them by cause, retrying them and dismissing them."""

from typing import Annotated

from fastapi import Response
from pydantic import Field

from flue_api.auth.targets import guarded_router
from flue_api.http import wire
from flue_api.http.models import Wire
from flue_api.http.responses import json_response
from flue_api.routes.operator.models import FailureGroups, FailuresHandled, Retried
from flue_api.routes.operator.viewers import AsViewer, Viewer, no_such_submission
from flue_workers.conversation.encoding import Json
from flue_workers.engine.monitoring import failure_groups, tracing
from flue_workers.errors import InstanceDeleted, Refusal
from flue_workers.ledger.reports import summaries
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.submissions import failures, retries

router = guarded_router("Operator")

MOST_FAILURES = 1000


class ChosenFailures(Wire):
    submission_ids: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}$")]] = Field(
        min_length=1, max_length=MOST_FAILURES
    )


@router.get("/admin/failures", response_model=FailureGroups)
async def list_failures(viewer: AsViewer) -> Response:
    """The newest 1,000 that have been neither retried nor dismissed, grouped by cause."""
    ids = await viewer.runtime.read(failures.newest_open, viewer.tenant, MOST_FAILURES + 1)
    found = await viewer.visible(await viewer.runtime.read(summaries.of_submissions, ids[:MOST_FAILURES]))
    groups = [wire.failure_group(*group) for group in failure_groups.by_cause(found).items()]
    return json_response({"groups": groups, "truncated": len(ids) > MOST_FAILURES})


@router.post("/admin/submissions/{submission_id}/retry", status_code=202, response_model=Retried)
async def retry_submission(viewer: AsViewer, submission_id: str) -> Response:
    """Run a failed submission again, as a new one. Repeating this returns that same one."""
    _, failed = await viewer.submission(submission_id)
    retried = await _retry(viewer, failed)
    return json_response({"submissionId": retried.submission_id, "deduplicated": retried.deduplicated}, 202)


@router.post("/admin/failures/retry", response_model=FailuresHandled)
async def retry_failures(viewer: AsViewer, body: ChosenFailures) -> Response:
    """Retry each of these once, the oldest first. One that is refused does not stop the others."""
    chosen, refused = await _find(viewer, body)
    for failed in chosen:
        try:
            await _retry(viewer, failed)
        except Refusal as refusal:
            refused[failed.id] = refusal
    return json_response(_handled(chosen, refused))


@router.post("/admin/failures/dismiss", response_model=FailuresHandled)
async def dismiss_failures(viewer: AsViewer, body: ChosenFailures) -> Response:
    """Take these off the list of failures. They stay failed, and can still be retried."""
    chosen, refused = await _find(viewer, body)
    not_failed = Refusal(409, "dismiss_conflict", "Only a failed submission can be dismissed.")
    refused |= {each.id: not_failed for each in chosen if each.outcome != "failed"}
    await viewer.runtime.write(failures.dismiss, [each.id for each in chosen if each.id not in refused])
    return json_response(_handled(chosen, refused))


async def _find(viewer: Viewer, body: ChosenFailures) -> tuple[list[SubmissionRow], dict[str, Refusal]]:
    """Those that the viewer may act on, the oldest first, and a refusal for each of the others."""
    ids = list(dict.fromkeys(body.submission_ids))
    found = await viewer.visible(await viewer.runtime.read(summaries.of_submissions, ids))
    chosen = sorted((each.submission for each in found), key=lambda each: (each.admitted_at, each.seq or 0))
    return chosen, dict.fromkeys(set(ids) - {each.id for each in chosen}, no_such_submission())


async def _retry(viewer: Viewer, failed: SubmissionRow) -> retries.Retried:
    runtime = viewer.runtime
    agent = runtime.app.agents.get(failed.agent)
    if agent is None or (not agent.takes_messages and failed.kind == "message"):
        raise Refusal(409, "retry_conflict", f"The agent {failed.agent!r} no longer takes messages.")
    with tracing.span("flue.admit", None, retry_of=failed.id):
        try:
            return await runtime.write(retries.retry, failed, agent, tracing.traceparent(), runtime.settings)
        except InstanceDeleted:
            raise no_such_submission() from None


def _handled(chosen: list[SubmissionRow], refused: dict[str, Refusal]) -> Json:
    return {
        "done": [each.id for each in chosen if each.id not in refused],
        "refused": [
            {
                "submissionId": each,
                "error": {"type": why.type, "message": why.message, "details": why.details},
            }
            for each, why in sorted(refused.items())
        ],
    }
