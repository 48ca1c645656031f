"""The submission behind one call of a tool, and what MCP says about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import mcp_types as types
from fastapi import Request

from flue_api.answering import AnswerBody, answer_requests
from flue_api.auth.targets import Target
from flue_api.protocols.inputs import refusing_bad_input
from flue_api.protocols.lookup import find_submission
from flue_api.protocols.results import Result, wait_for_result
from flue_api.protocols.urls import file_url, instance_url
from flue_api.protocols.view import View
from flue_workers.conversation.encoding import Json, dumps, present, well_formed, well_formed_json
from flue_workers.errors import Refusal
from flue_workers.ledger.stream import Head

#: Seconds for which a call that named no conversation is kept after its last reply.
KEEP_FOR = 86_400

_APPROVAL_FORM = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean", "title": "Approve"},
        "reason": {
            "type": "string",
            "title": "Reason",
            "description": "Told to the agent if you deny the call.",
        },
    },
    "required": ["approved"],
}
_CUT_SHORT = {
    "length": "The answer is cut off at the model's output limit.",
    "content_filter": "The provider's content filter cut the answer off.",
}


@dataclass
class Work:
    request: Request
    target: Target
    submission_id: str
    head: Head
    #: A batch by which the submission had not settled.
    unsettled_at: int

    @classmethod
    async def find(cls, request: Request, submission_id: str, *, write: bool) -> Self:
        if (found := await find_submission(request, submission_id, write=write)) is None:
            raise Refusal(404, "submission_not_found", "There is no such call. It may have expired.")
        head = Head(found.submission.instance_uid, found.head)
        return cls(request, found.target, submission_id, head, found.start)

    async def wait(self, timeout: float) -> Result:
        view = await View.reaching(self.target, self.head, self.submission_id, self.unsettled_at)
        result = await wait_for_result(self.target, view, self.submission_id, timeout)
        if result.read_failure:
            raise result.read_failure
        return result

    async def answer(self, responses: Mapping[str, object]) -> None:
        """Responses to requests that are no longer open are ignored, as the protocol asks."""
        still_open = approval_forms(await self.wait(0))
        with refusing_bad_input():
            forms = {
                key: types.ElicitResult.model_validate(responses[key])
                for key in still_open
                if key in responses
            }
        answers = {key: _answer(form) for key, form in forms.items()}
        if answers:
            await answer_requests(self.target, answers, ignore_moot_denials=True)

    def settled(self, result: Result) -> types.CallToolResult:
        assert result.settlement is not None
        if error := result.settlement.get("error"):
            return failed(error["type"], error["message"], error["details"])
        reply = result.reply or {"parts": []}
        text, output = result.text, well_formed_json(result.output)
        shown = text if output is None else output if isinstance(output, str) else dumps(output)
        content: list[types.ContentBlock] = [types.TextContent(text=shown)]
        if reason := result.settlement.get("finishReason"):
            content.append(types.TextContent(text=_CUT_SHORT[reason]))
        content += [self._link(part) for part in reply["parts"] if part["type"] == "file"]
        structured = present(
            conversation=self.target.address.name, text=text, output=output, finishReason=reason
        )
        return types.CallToolResult(content=content, structured_content=structured)

    def waiting(self, result: Result) -> str:
        """For a client that cannot give the answer."""
        names = ", ".join(request["toolName"] for request in result.requests)
        what = "The agent" if result.reply else "The message is stored, but an earlier reply"
        url = instance_url(self.request, self.target.address)
        return (
            f"{what} is waiting for an answer to its call of {names}. Do not send the message again. "
            f"A person can answer in the console or at {url}/approvals. The work then goes on, and its "
            f"result is at {url}/submissions/{self.submission_id}."
        )

    def _link(self, file: Json) -> types.ResourceLink:
        return types.ResourceLink(
            name=well_formed(file.get("filename") or file["id"]),
            uri=file_url(instance_url(self.request, self.target.address), file),
            mime_type=file["mediaType"],
            size=file["size"],
        )


def failed(kind: str, *sentences: str) -> types.CallToolResult:
    text = well_formed(" ".join(filter(None, sentences)))
    error = {"error": {"type": kind, "message": text}}
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=error, is_error=True
    )


def approval_forms(result: Result) -> dict[str, Any]:
    """A request for input for each approval that the submission's own reply waits for, by tool call id."""
    approvals = [each for each in result.requests if result.reply and each["kind"] == "approval"]
    return {
        each["toolCallId"]: types.ElicitRequest(
            params=types.ElicitRequestFormParams(
                message=f"The agent asks to call {each['toolName']} with {dumps(each['input'])}.",
                requested_schema=_APPROVAL_FORM,
            )
        )
        for each in approvals
    }


def takes_forms(capabilities: types.ClientCapabilities | None) -> bool:
    """A client that names no mode of elicitation takes forms."""
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def _answer(response: types.ElicitResult) -> AnswerBody:
    form = response.content or {}
    if response.action == "accept" and form.get("approved") is True:
        return AnswerBody(approved=True)
    return AnswerBody(approved=False, reason=str(form.get("reason") or "")[:10_000] or None)
