"""Reads a request from the AI SDK's chat transport."""

from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_ai.ui.vercel_ai.request_types import (
    DataUIPart,
    FileUIPart,
    TextUIPart,
    ToolApprovalResponded,
    UIMessage,
)

from flue_api.answering import AnswerBody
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


class _Fields(BaseModel):
    """The transport's own fields, and those that an app adds with its `body` option."""

    model_config = ConfigDict(strict=True)

    trigger: str | None = None
    messageId: str | None = None
    #: By name, each with its `description` and `parameters`.
    tools: dict[str, Json] | None = None
    system: str | None = None
    context: Any = None


def parse(body: ChatBody, request_id: str | None) -> ChatRequest:
    check_length(body.model_extra or {}, "tools", MAX_TOOLS)
    with refusing_bad_input():
        fields = _Fields.model_validate(body.model_extra)
        is_regenerating = fields.trigger == "regenerate-message"
        # The reply that is answered may no longer be last, because a later message has joined it.
        named = [each for each in body.messages if fields.messageId and each.get("id") == fields.messageId]
        last = (named if named and not is_regenerating else body.messages)[-1:]
        if last and last[0].get("role") == "assistant":
            return _answering(last[0])
        if not (sent := body.last_user_messages()):
            raise invalid_request("`messages` must end with a user message or with an answer to a tool call.")
        message = _user_message(sent[-1])
        return ChatRequest(
            message,
            {str(each.get("id")): partial(_user_message, each) for each in sent[:-1]},
            redoes_always=is_regenerating,
            redoes_if_edited=fields.messageId == message.id,
            replaced_reply_id=fields.messageId if fields.messageId != message.id else None,
            request_id=request_id,
            tools=[
                ClientTool.model_validate(tool | {"name": name})
                for name, tool in (fields.tools or {}).items()
            ],
            preamble=[quoted("client_instructions", fields.system)] if fields.system else [],
            context=fields.context,
        )


def _user_message(given: Json) -> ChatMessage:
    check_length(given, "parts")
    with refusing_bad_input():
        read = {key: given.get(key) for key in ("id", "role", "parts")}
        message = UIMessage.model_validate_json(dumps(read))
    content, data_parts = UserContent(), []
    for part in message.parts:
        match part:
            case TextUIPart():
                content.texts.append(part.text)
            case FileUIPart():
                content.add_file_at(part.url, part.filename)
            case DataUIPart():
                data_parts.append(part.model_dump(mode="json"))
            case _:
                raise invalid_request("A user message holds only text, file and data parts.")
    return ChatMessage(message.id, content, given.get("metadata"), data_parts)


def _answering(reply: Json) -> ChatRequest:
    chat, parts = ChatRequest(), reply.get("parts")
    for part in parts if isinstance(parts, list) else ():
        if not (isinstance(part, dict) and isinstance(call_id := part.get("toolCallId"), str)):
            continue
        chat.known_calls.add(call_id)
        match part.get("state"):
            case "approval-responded":
                given = ToolApprovalResponded.model_validate(part.get("approval"), extra="ignore")
                reason = None if given.approved else given.reason
                chat.answers[call_id] = AnswerBody(approved=given.approved, reason=reason)
            case "output-available":
                chat.results[call_id] = AnswerBody(approved=True, result=part.get("output"))
            case "output-error":
                chat.results[call_id] = tool_failure(str(part.get("errorText")))
    if not (chat.answers or chat.results):
        raise invalid_request("`messages` ends with a reply that answers none of its tool calls.")
    return chat
