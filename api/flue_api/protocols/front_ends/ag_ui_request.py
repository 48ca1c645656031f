"""Reads an AG-UI run's input."""

from typing import Any

from ag_ui.core import DataSource, ResumeEntry, RunAgentInput, TextInputContent, UrlSource, UserMessage

from flue_api.answering import AnswerBody
from flue_api.http.models import Wire
from flue_api.protocols.front_ends.chat_request import ChatBody, ChatMessage, ChatRequest
from flue_api.protocols.inputs import UserContent, refusing_bad_input
from flue_workers.conversation.encoding import dumps
from flue_workers.errors import invalid_request

#: An interrupt's id is this and the id of its tool call.
INTERRUPT_PREFIX = "int-"
_READ_FIELDS = ("threadId", "runId", "protocolVersion", "resume")


class Approval(Wire):
    """Whether the tool call may run."""

    approved: bool
    edited_args: dict[str, Any] | None = None
    reason: str | None = None


def parse(body: ChatBody) -> tuple[ChatRequest, RunAgentInput]:
    fields = {name: value for name, value in (body.model_extra or {}).items() if name in _READ_FIELDS}
    new = [message for message in body.messages[-1:] if message.get("role") == "user"]
    with refusing_bad_input():
        run = RunAgentInput.model_validate_json(dumps(fields | {"messages": new}))
        answers = dict(map(_answer, run.resume or ()))
    message = next((_user_message(each) for each in run.messages if isinstance(each, UserMessage)), None)
    return ChatRequest(message, answers), run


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


def _user_message(message: UserMessage) -> ChatMessage:
    if isinstance(message.content, str):
        return ChatMessage(message.id, UserContent([message.content]))
    content = UserContent()
    for part in message.content:
        if isinstance(part, TextInputContent):
            content.texts.append(part.text)
            continue
        filename = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
        match part.source:
            case DataSource(value=data, mime_type=media_type):
                content.add_file(media_type, data, filename)
            case UrlSource(value=url):
                content.add_file_at(url, filename)
            case _:
                raise invalid_request("An attachment's source must hold its data.")
    return ChatMessage(message.id, content)
