"""Reads an AG-UI run's input."""

from functools import partial
from typing import Any

from ag_ui.core import DataSource, ResumeEntry, RunAgentInput, TextInputContent, UrlSource, UserMessage

from flue_api.answering import AnswerBody
from flue_api.http.models import Wire
from flue_api.protocols.client_input import MAX_TOOLS, ClientTool, quoted
from flue_api.protocols.front_ends.chat_request import (
    ChatBody,
    ChatMessage,
    ChatRequest,
    check_length,
    tool_failure,
)
from flue_api.protocols.inputs import UserContent, refusing_bad_input
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.errors import invalid_request

#: An interrupt's id is this and the id of its tool call.
INTERRUPT_PREFIX = "int-"
_READ_FIELDS = (
    "threadId",
    "runId",
    "protocolVersion",
    "resume",
    "tools",
    "context",
    "state",
    "forwardedProps",
)


class Approval(Wire):
    """Whether the tool call may run."""

    approved: bool
    edited_args: dict[str, Any] | None = None
    reason: str | None = None


def parse(body: ChatBody) -> tuple[ChatRequest, RunAgentInput]:
    fields = {name: value for name, value in (body.model_extra or {}).items() if name in _READ_FIELDS}
    check_length(fields, "tools", MAX_TOOLS)
    check_length(fields, "context")
    check_length(fields, "resume")
    sent = body.last_user_messages()
    with refusing_bad_input():
        run = RunAgentInput.model_validate_json(dumps(fields | {"messages": []}))
        chat = ChatRequest(
            _user_message(sent[-1]) if sent else None,
            {str(each.get("id")): partial(_user_message, each) for each in sent[:-1]},
            answers=dict(map(_answer, run.resume or ())),
            results=dict(_result(each) for each in body.messages if each.get("role") == "tool"),
            # A run does not say what it is for, so only these two can be told from a reconnection.
            redoes_if_edited=True,
            redoes_if_failed=True,
            request_id=run.run_id,
            tools=[ClientTool.model_validate(tool.model_dump()) for tool in run.tools or ()],
            preamble=[
                quoted("context", each.value, description=each.description) for each in run.context or ()
            ],
            context=run.forwarded_props.get("context") if isinstance(run.forwarded_props, dict) else None,
            state=run.state,
        )
    return chat, run


def _result(message: Json) -> tuple[str, AnswerBody]:
    error = message.get("error")
    result = tool_failure(str(error)) if error else AnswerBody(approved=True, result=message.get("content"))
    return str(message.get("toolCallId")), result


def _answer(entry: ResumeEntry) -> tuple[str, AnswerBody]:
    if not entry.interrupt_id.startswith(INTERRUPT_PREFIX):
        raise invalid_request("`resume` names an interrupt that this server did not send.")
    call_id = entry.interrupt_id.removeprefix(INTERRUPT_PREFIX)
    if entry.status == "cancelled":
        return call_id, AnswerBody(approved=False, reason="Cancelled by user.")
    approval = Approval.model_validate(entry.payload)
    if approval.approved:
        return call_id, AnswerBody(approved=True, input=approval.edited_args)
    return call_id, AnswerBody(approved=False, reason=approval.reason or None)


def _user_message(given: Json) -> ChatMessage:
    check_length(given, "content")
    with refusing_bad_input():
        message = UserMessage.model_validate_json(dumps(given))
    if isinstance(message.content, str):
        return ChatMessage(message.id, UserContent([message.content]), message.metadata)
    content = UserContent()
    for part in message.content:
        if isinstance(part, TextInputContent):
            content.texts.append(part.text)
            continue
        filename = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
        match part.source:
            case DataSource(value=data, mime_type=media_type):
                content.add_file(data, media_type, filename)
            case UrlSource(value=url):
                content.add_file_at(url, filename)
            case _:
                raise invalid_request("An attachment's source must hold its data.")
    return ChatMessage(message.id, content, message.metadata)
