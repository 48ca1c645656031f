"""Waiting for submissions, looking at them and aborting them."""

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import Discriminator, Field, Tag

from flue_api.admission import Signal, UserMessage, admit_message
from flue_api.auth.targets import INSTANCE, AtInstance, Target, guarded_router, reach, stored_id
from flue_api.http import wire
from flue_api.http.models import Aborted, ApprovalRequest, ErrorBody, SubmissionReport, Wire
from flue_api.http.responses import json_response
from flue_api.protocols.results import Result, wait_for_result
from flue_api.protocols.urls import instance_url
from flue_api.protocols.view import View
from flue_workers.conversation.encoding import Json, present
from flue_workers.conversation.settlements import Outcome
from flue_workers.errors import Refusal
from flue_workers.ledger.reports import reports
from flue_workers.ledger.stream import Head
from flue_workers.ledger.submissions import settling

router = guarded_router("Submissions")

Seconds = Annotated[float, Query(ge=0, le=600, description="How long to wait, in seconds.")]
_RUN_FIELDS = ("submissionId", "status", "outcome", "finishReason", "text", "output", "approvals", "error")


class RunMessage(UserMessage):
    kind: Literal["user"] = "user"


RunBody = Annotated[
    Annotated[RunMessage, Tag("user")] | Annotated[Signal, Tag("signal")],
    Discriminator(lambda body: body.get("kind", "user") if isinstance(body, dict) else "user"),
]


class Reply(Wire):
    text: str = Field(description="The reply's text so far.")
    output: Any = Field(None, description="The structured answer, if the agent has an output type.")
    approvals: list[ApprovalRequest] | None = Field(None, description="What must be answered first.")


class RunResult(Reply):
    submission_id: str
    status: Literal["queued", "running", "waiting", "settled"]
    outcome: Outcome | None = None
    finish_reason: Literal["length", "content_filter"] | None = None
    error: ErrorBody | None = None


class SubmissionResult(SubmissionReport, Reply):
    pass


@router.post(INSTANCE + "/run", response_model=RunResult, responses={202: {"model": RunResult}})
async def run(request: Request, agent: str, name: str, sent: RunBody, timeout: Seconds = 30) -> Response:
    """Admit a message and wait: 200 once it has settled or needs a person, 202 if the time ran out."""
    target = await reach(request, request.scope["flue.address"], write=True, creates=True)
    admitted = await admit_message(request, target, sent)
    submission_id, view = admitted.submission_id, await View.load(target, Head(admitted.uid, admitted.offset))
    result = await wait_for_result(target, view, submission_id, timeout)
    if result.settlement:
        body = result.settlement | {"status": "settled"} | _reply_fields(result)
    else:
        body = await _described(target, submission_id, wait=0)
    status = 200 if body["status"] == "settled" or "approvals" in body else 202
    location = f"{instance_url(request, target.address)}/submissions/{submission_id}"
    return json_response(
        {name: body[name] for name in _RUN_FIELDS if name in body}, status, {"Location": location}
    )


@router.get(INSTANCE + "/submissions/{submission_id}", response_model=SubmissionResult)
async def read_submission(target: AtInstance, submission_id: str, wait: Seconds = 0) -> Response:
    """A submission's status, reply, attempts and usage. `wait` waits until it settles or needs a person."""
    return json_response(await _described(target, stored_id(submission_id), wait))


@router.post(INSTANCE + "/abort", response_model=Aborted)
async def abort_all(target: AtInstance) -> Response:
    """Abort every unsettled submission. A message sent afterwards is not affected."""
    return json_response({"aborted": await target.write(settling.abort_at, target.address)})


@router.post(INSTANCE + "/submissions/{submission_id}/abort", response_model=Aborted)
async def abort_one(target: AtInstance, submission_id: str) -> Response:
    """Abort one submission. If it has joined a running reply, that reply is aborted."""
    found = (await _report(target, stored_id(submission_id))).submission.id
    return json_response({"aborted": await target.write(settling.abort_at, target.address, found)})


async def _described(target: Target, submission_id: str, wait: float) -> Json:
    report = await _report(target, submission_id)
    if report.submission.kind == "callback":
        # It writes nothing to the stream.
        return wire.submission_report(report) | {"text": ""}
    if wait and report.submission.status != "settled":
        await wait_for_result(target, await View.load(target, await target.head()), submission_id, wait)
        report = await _report(target, submission_id)
    # Read after the row, so that a settled submission never comes with part of its text.
    result = await wait_for_result(target, await View.load(target, await target.head()), submission_id, 0)
    return wire.submission_report(report) | _reply_fields(result)


def _reply_fields(result: Result) -> Json:
    return present(text=result.text, output=result.output, approvals=result.requests or None)


async def _report(target: Target, submission_id: str) -> reports.SubmissionReport:
    report = await target.runtime.read(reports.submission_report, await target.instance(), submission_id)
    if report is None:
        raise Refusal(404, "submission_not_found", "This conversation has no such submission.")
    return report
