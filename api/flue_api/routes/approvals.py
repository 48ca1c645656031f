"""Answering tool calls that wait for a person or for an outside result."""

from typing import Literal

from fastapi import Response

from flue_api.answering import AnswerBody, answer_requests, reachable
from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, stored_id
from flue_api.http.models import Answered, Approvals
from flue_api.http.responses import json_response
from flue_workers.conversation.waits import Wait
from flue_workers.ledger.reports import reports
from flue_workers.ledger.waits import answers

router = guarded_router("Approvals")


@router.get(INSTANCE + "/approvals", response_model=Approvals)
async def list_approvals(target: AtInstance, status: Literal["open", "answered"] = "open") -> Response:
    """The requests of this instance and of its subtree. The answered ones are the audit trail."""
    uid = (await target.instance()).uid
    query, shown = (
        (reports.open_requests, Wait.request) if status == "open" else (answers.answered, Wait.audit_record)
    )
    waits = await reachable(target, await target.runtime.read(query, uid))
    return json_response({"approvals": [shown(wait, seen_from=uid) for wait in waits]})


@router.post(INSTANCE + "/approvals/{tool_call_id}", response_model=Answered)
async def answer_approval(target: AtInstance, tool_call_id: str, answer: AnswerBody) -> Response:
    """The first answer wins. Repeating it is harmless, and a different one gets 409."""
    call_id = stored_id(tool_call_id)
    (wait,) = await answer_requests(target, {call_id: answer})
    return json_response({"toolCallId": call_id} | wait.verdict())
