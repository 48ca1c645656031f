"""Waiting for submissions, looking at them and aborting them."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import Body, Query, Request, Response
from pydantic import ConfigDict, Discriminator, Field, Tag

from flue_api.admission import Signal, UserMessage, WorkflowInput, admit_message, admit_request, kind_of
from flue_api.auth.targets import INSTANCE, AtInstance, Target, guarded_router, reach, stored_id
from flue_api.http import wire
from flue_api.http.models import Aborted, ApprovalRequest, ErrorBody, Receipt, SubmissionReport, Wire
from flue_api.http.responses import json_response
from flue_api.http.uploads import AttachmentBody
from flue_api.protocols.redoing import admit_redo
from flue_api.protocols.results import Result, wait_for_result
from flue_api.protocols.urls import instance_url
from flue_api.protocols.view import View
from flue_workers.conversation.batch import BEGINNING, format_offset
from flue_workers.conversation.encoding import Json, present
from flue_workers.conversation.settlements import Outcome
from flue_workers.errors import Refusal
from flue_workers.ledger.reports import reports
from flue_workers.ledger.stream import Head
from flue_workers.ledger.submissions import retries, settling, submissions
from flue_workers.ledger.submissions.admission import Admitted

router = guarded_router("Submissions")

Seconds = Annotated[float, Query(ge=0, le=600, description="How long to wait, in seconds.")]
_RUN_FIELDS = ("submissionId", "status", "outcome", "finishReason", "text", "output", "approvals", "error")


class RunMessage(UserMessage):
    kind: Literal["user"] = "user"


RunBody = Annotated[
    Annotated[RunMessage, Tag("user")]
    | Annotated[Signal, Tag("signal")]
    | Annotated[WorkflowInput, Tag("input")],
    Discriminator(lambda body: kind_of(body) or "user"),
]


class Edit(Wire):
    """What is left out stays as it was."""

    model_config = ConfigDict(extra="forbid")

    body: str | None = None
    attachments: list[AttachmentBody] | None = Field(None, fail_fast=True)
    context: Any = None


class Reply(Wire):
    text: str = Field(description="The reply's text so far.")
    output: Any = Field(None, description="The structured answer, if the agent has an output type.")
    finish_reason: Literal["length", "content_filter"] | None = None
    approvals: list[ApprovalRequest] | None = Field(None, description="What must be answered first.")


class RunResult(Reply):
    submission_id: str
    status: Literal["queued", "running", "waiting", "settled"]
    outcome: Outcome | None = None
    error: ErrorBody | None = None


class SubmissionResult(SubmissionReport, Reply):
    cause: Json | None = Field(
        None, description="Why it failed. Only for the operator, a tenant's key or staff."
    )


@router.post(INSTANCE + "/run", response_model=RunResult, responses={202: {"model": RunResult}})
async def run(
    request: Request,
    agent: str,
    name: str,
    sent: Annotated[RunBody, Body(examples=[{"body": "Hello"}, {"input": {"order": "42"}}])],
    timeout: Seconds = 30,
) -> Response:
    """Admit a message and wait: 200 once it has settled or needs a person, 202 if the time ran out."""
    target = await reach(request, request.scope["flue.address"], write=True, creates=True)
    admitted = await admit_message(request, target, sent)
    submission_id = admitted.submission_id
    if admitted.deduplicated:
        body = await _described(target, submission_id, timeout)
    else:
        body = await _awaited(target, admitted, timeout)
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


@router.post(INSTANCE + "/submissions/{submission_id}/redo", status_code=202, response_model=Receipt)
async def redo(
    request: Request, target: AtInstance, submission_id: str, edit: Edit | None = None
) -> Response:
    """Ask the model again, with the same message or an edit. This turn and all after it are taken back."""
    instance, submission_id, edit = await target.instance(), stored_id(submission_id), edit or Edit()
    earlier = await target.runtime.read(retries.same_message, instance, submission_id)
    context = edit.context if "context" in edit.model_fields_set else earlier.context
    body = earlier.body if edit.body is None else edit.body
    sending = admit_request(
        request, target, UserMessage(kind="user", body=body, attachments=edit.attachments, context=context)
    )
    # Only the contents carry over. The message is now that of whoever asks for the redo.
    # An edit of a workflow's message gives its input as text.
    options = {name: value for name, value in earlier.options.items() if name != "input" or edit.body is None}
    files = earlier.stored_files if edit.attachments is None else ()
    message = replace(sending.message, signal=earlier.signal, options=options, stored_files=files)
    admitted = await admit_redo(target, instance, submission_id, replace(sending, message=message))
    receipt = present(
        streamUrl=instance_url(request, target.address),
        offset=format_offset(admitted.offset),
        submissionId=admitted.submission_id,
        uid=admitted.uid,
        deduplicated=admitted.deduplicated or None,
    )
    return json_response(receipt, 202)


async def _awaited(target: Target, admitted: Admitted, timeout: float) -> Json:
    """For a new submission, whose reply is known to follow its offset."""
    submission_id, offset = admitted.submission_id, admitted.offset
    view = await View.reaching(target, Head(admitted.uid, offset), submission_id, unsettled_at=offset)
    result = await wait_for_result(target, view, submission_id, timeout)
    if result.settlement:
        return result.settlement | {"status": "settled"} | _reply_fields(result)
    return await _described(target, submission_id, wait=0)


async def _described(target: Target, submission_id: str, wait: float) -> Json:
    earlier = await target.runtime.readers.head_at(target.address.key)
    report = await _report(target, submission_id)
    is_unsettled = report.submission.status != "settled"
    unsettled_at = earlier.number if earlier and is_unsettled else BEGINNING

    async def read_result(wait: float) -> Result:
        view = await View.reaching(target, await target.head(), submission_id, unsettled_at)
        return await wait_for_result(target, view, submission_id, wait)

    # A scheduled callback writes nothing to the stream.
    is_in_stream, result = report.submission.kind == "message", Result()
    if is_in_stream and wait and is_unsettled:
        await read_result(wait)
        report = await _report(target, submission_id)
    if is_in_stream:
        # Read after the row, so that a settled submission never comes with part of its text.
        result = await read_result(0)
    body = wire.submission_report(report) | _reply_fields(result)
    if report.submission.outcome == "failed" and target.access.is_staff:
        body |= present(cause=await target.runtime.read(submissions.cause, submission_id))
    return body


def _reply_fields(result: Result) -> Json:
    reason = result.settlement and result.settlement.get("finishReason")
    return present(
        text=result.text, output=result.output, finishReason=reason, approvals=result.requests or None
    )


async def _report(target: Target, submission_id: str) -> reports.SubmissionReport:
    report = await target.runtime.read(reports.submission_report, await target.instance(), submission_id)
    if report is None:
        raise Refusal(404, "submission_not_found", "This conversation has no such submission.")
    return report
