"""Answering tool calls that wait for a person or for an outside result."""

from typing import Any

from fastapi import Response
from pydantic import ConfigDict, Field

from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, stored_id
from flue_api.http.models import Answered, Approvals, Wire
from flue_api.http.responses import json_response
from flue_workers.conversation.encoding import Json, dumps, present
from flue_workers.errors import Refusal
from flue_workers.ledger.reports import reports
from flue_workers.ledger.waits.answers import answer_request

router = guarded_router("Approvals")


class Answer(Wire):
    # A misspelt `input` must not approve the call unedited.
    model_config = ConfigDict(extra="forbid")

    approved: bool
    reason: str | None = Field(
        None, max_length=10_000, description="Told to the model if the call is denied."
    )
    input: dict[str, Any] | None = Field(None, description="Arguments to run the call with instead.")
    result: Any = Field(None, description="The call's result, for one that waits for it or was interrupted.")

    def stored(self) -> Json:
        answer = present(approved=self.approved, reason=self.reason, input=self.input)
        return answer | ({"result": self.result} if "result" in self.model_fields_set else {})


@router.get(INSTANCE + "/approvals", response_model=Approvals)
async def list_approvals(target: AtInstance) -> Response:
    """The open requests of this instance and of its subtree."""
    return json_response(
        {"approvals": await target.runtime.read(reports.open_requests, (await target.instance()).uid)}
    )


@router.post(INSTANCE + "/approvals/{tool_call_id}", response_model=Answered)
async def answer_approval(target: AtInstance, tool_call_id: str, answer: Answer) -> Response:
    """The first answer wins. Repeating it is harmless, and a different one gets 409."""
    call_id, limit = stored_id(tool_call_id), target.server.settings.max_tool_result_bytes
    if len(dumps(answer.stored())) > limit:
        raise Refusal(413, "payload_too_large", f"The answer is larger than {limit} bytes.")
    await target.runtime.write(answer_request, await target.instance(), call_id, answer.stored())
    return json_response({"toolCallId": call_id, "approved": answer.approved})
