"""Looking at submissions and aborting them."""

from fastapi import Response

from flue_api.auth.targets import INSTANCE, AtInstance, Target, guarded_router, stored_id
from flue_api.http import wire
from flue_api.http.models import Aborted, SubmissionReport
from flue_api.http.responses import json_response
from flue_workers.conversation.encoding import Json
from flue_workers.errors import Refusal
from flue_workers.ledger.reports import reports
from flue_workers.ledger.submissions import settling

router = guarded_router("Submissions")


@router.post(INSTANCE + "/abort", response_model=Aborted)
async def abort_all(target: AtInstance) -> Response:
    """Abort every unsettled submission. A message sent afterwards is not affected."""
    return json_response({"aborted": await target.runtime.write(settling.abort_at, target.address)})


@router.get(INSTANCE + "/submissions/{submission_id}", response_model=SubmissionReport)
async def read_submission(target: AtInstance, submission_id: str) -> Response:
    """A submission's status, attempts and usage."""
    return json_response(await _report(target, submission_id))


@router.post(INSTANCE + "/submissions/{submission_id}/abort", response_model=Aborted)
async def abort_one(target: AtInstance, submission_id: str) -> Response:
    """Abort one submission. If it has joined a running reply, that reply is aborted."""
    found = (await _report(target, submission_id))["submissionId"]
    return json_response({"aborted": await target.runtime.write(settling.abort_at, target.address, found)})


async def _report(target: Target, submission_id: str) -> Json:
    report = await target.runtime.read(
        reports.submission_report, await target.instance(), stored_id(submission_id)
    )
    if report is None:
        raise Refusal(404, "submission_not_found", "This conversation has no such submission.")
    return wire.submission_report(report)
