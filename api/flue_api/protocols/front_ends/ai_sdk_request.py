"""Reads a request from the AI SDK's chat transport."""

from pydantic_ai.ui.vercel_ai.request_types import FileUIPart, TextUIPart, ToolApprovalResponded, UIMessage

from flue_api.answering import AnswerBody
from flue_api.protocols.front_ends.chat_request import ChatBody, ChatMessage, ChatRequest
from flue_api.protocols.inputs import UserContent, refusing_bad_input
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.errors import invalid_request


def parse(body: ChatBody) -> tuple[ChatRequest, set[str]]:
    """The request, and the tool calls in the client's copy of a reply that it answers."""
    fields = body.model_extra or {}
    named = [each for each in body.messages if each.get("id") == fields.get("messageId")]
    # An approval may be on a reply that is no longer last, because a later message has joined it.
    is_answering = fields.get("trigger") != "regenerate-message" and named
    last = (named if is_answering else body.messages)[-1:]
    if not last or not isinstance(parts := last[0].get("parts"), list):
        raise invalid_request("`messages` must end with a message that has `parts`.")
    calls = [part for part in parts if isinstance(part, dict) and isinstance(part.get("toolCallId"), str)]
    with refusing_bad_input():
        if last[0].get("role") == "user":
            return ChatRequest(_user_message(last[0])), set()
        answers = {call["toolCallId"]: answer for call in calls if (answer := _answer(call))}
    if not answers:
        raise invalid_request("`messages` must end with a user message or with an answer to an approval.")
    return ChatRequest(answers=answers), {call["toolCallId"] for call in calls}


def _user_message(given: Json) -> ChatMessage:
    message = UIMessage.model_validate_json(dumps({key: given.get(key) for key in ("id", "role", "parts")}))
    content = UserContent()
    for part in message.parts:
        match part:
            case TextUIPart():
                content.texts.append(part.text)
            case FileUIPart():
                content.add_file_at(part.url, part.filename)
            case _:
                raise invalid_request("A user message holds only text and file parts.")
    return ChatMessage(message.id, content)


def _answer(call: Json) -> AnswerBody | None:
    if call.get("state") != "approval-responded":
        return None
    approval = ToolApprovalResponded.model_validate(call.get("approval"), extra="ignore")
    return AnswerBody(approved=approval.approved, reason=None if approval.approved else approval.reason)
