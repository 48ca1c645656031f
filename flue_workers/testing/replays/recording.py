"""An export, cut into the turns that are replayed one by one."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)

from flue_workers.access import Caller
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.memory import asks_to_continue
from flue_workers.conversation.model_messages import attachments_in, load_message

Result = ToolReturnPart | RetryPromptPart


@dataclass
class Turn:
    """From a request with new input up to the next such request."""

    #: Which of the user's messages it answers, from 1, and that message's text.
    number: int
    said: str
    caller: Caller
    context: Any
    history: list[ModelMessage]
    #: Each request that was sent, with its response if there was one.
    exchanges: list[tuple[ModelRequest, ModelResponse | None]] = field(default_factory=list)
    #: By call id.
    results: dict[str, Result] = field(default_factory=dict)
    #: Whether its last response ended the reply. If not, the reply failed, waits, or was given more input.
    is_complete: bool = False


def turns_of(export: Json) -> Iterator[Turn]:
    messages = _uninterrupted([load_message(each) for each in export["modelMessages"]])
    _fill_attachments(messages, export)
    inputs = [each for each in export["messages"] if each["role"] == "user"]
    senders = {each["id"]: each for each in export["submissions"]}
    outcomes = {each["submissionId"]: each["outcome"] for each in export["settlements"]}
    starts = [at for at, message in enumerate(messages) if _prompts(message)]
    number = 0
    for start, end in pairwise([*starts, len(messages)]):
        number = _number_of(messages[start], inputs, number)
        said: Json = inputs[number - 1] if number else {"parts": []}
        sender = senders.get(said.get("submissionId"), {})
        caller = Caller(**sender.get("caller") or {})
        turn = Turn(number, _text(said), caller, sender.get("context"), messages[:start])
        _fill(turn, messages[start:end], following=messages[end : end + 1])
        turn.is_complete &= outcomes.get(said.get("submissionId")) == "completed"
        yield turn


def _fill(turn: Turn, messages: list[ModelMessage], following: list[ModelMessage]) -> None:
    for message in messages:
        if isinstance(message, ModelRequest):
            turn.exchanges.append((message, None))
        else:
            turn.exchanges[-1] = (turn.exchanges[-1][0], message)
    for message in (*messages[1:], *following):
        turn.results |= {part.tool_call_id: part for part in message.parts if isinstance(part, Result)}
    turn.is_complete = not any(isinstance(part, Result) for message in following for part in message.parts)
    turn.exchanges[1:] = [each for each in turn.exchanges[1:] if each[1] is not None]


def _uninterrupted(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Join each reply that a crash cut off to its continuation."""
    whole: list[ModelMessage] = []
    for message in messages:
        if isinstance(message, ModelResponse) and len(whole) > 1 and asks_to_continue(whole[-1]):
            _, partial = whole.pop(), whole.pop()
            text = (partial.text or "" if isinstance(partial, ModelResponse) else "") + (message.text or "")
            message = replace(message, parts=[TextPart(text), *message.tool_calls])
        whole.append(message)
    return whole[:-2] if whole and asks_to_continue(whole[-1]) else whole


def _fill_attachments(messages: list[ModelMessage], export: Json) -> None:
    files = {each["id"]: each["data"] for each in export["attachments"]}
    for item in (item for message in messages for item in attachments_in(message.parts)):
        item.data = base64.b64decode(files.get(item.identifier, ""))


def _prompts(message: ModelMessage) -> list[str]:
    contents = (part.content for part in message.parts if isinstance(part, UserPromptPart))
    return [
        each if isinstance(each, str) else "".join(s for s in each if isinstance(s, str)) for each in contents
    ]


def _number_of(request: ModelMessage, inputs: list[Json], previous: int) -> int:
    """The user's message that the request holds. A request that holds none belongs to the one before."""
    number = previous
    for prompt in _prompts(request):
        later = (at for at in range(number, len(inputs)) if _text(inputs[at]).strip() == prompt.strip())
        number = next(later, number - 1) + 1
    return number


def _text(message: Json) -> str:
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")
