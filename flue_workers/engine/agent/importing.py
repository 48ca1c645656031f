"""Turns a history in Pydantic AI's format into the start of a stream, with no model call.

Each user prompt, with what follows it, becomes one settled turn, at which a fork or a redo can cut.
The history comes from a client, so the model gets it as data and never with the agent's authority.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    BinaryContent,
    FilePart,
    FileUrl,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    UserPromptPart,
    repair_messages,
    sanitize_messages,
)

from flue_workers.conversation import chunks, closing, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, timestamp
from flue_workers.conversation.inputs import Attachment, Message, input_batch
from flue_workers.conversation.model_messages import dump_message, prompt_part
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine.agent import tool_parts
from flue_workers.ids import new_id
from flue_workers.ledger.instances.conversations import default_title
from flue_workers.ledger.instances.imports import Imported

_MARK = {"imported": True}


@dataclass
class _Turn:
    #: None for what comes before the first prompt, such as a greeting.
    prompt: UserPromptPart | None
    reply: list[ModelMessage] = field(default_factory=list)
    id: str = field(default_factory=lambda: new_id("sub"))


def imported(messages: Sequence[ModelMessage], *, trusts_tools: bool = False) -> Imported:
    """Unless it `trusts_tools`, calls and their results are shown but kept from the model.

    A model believes a tool's result, and Pydantic AI quotes an unknown tool's name in a system message.
    """
    history, remembered = Imported(), 0
    # Repairing gives a result to each call that lacks one, so no imported call can ever run.
    for turn in _turns(repair_messages(messages)):
        batch, memory = Batch(), _for_the_model(turn.reply, trusts_tools)
        if turn.prompt is not None:
            message = _message(turn.prompt)
            history.title = history.title or default_title(message)
            history.attachments += message.attachments
            batch = input_batch(turn.id, stored := message.stored())
            batch.chunks[0]["message"]["timestamp"] = timestamp(turn.prompt.timestamp.timestamp())
            memory.insert(0, ModelRequest([prompt_part(message.body, stored["files"])]))
        elif memory:
            # Some providers refuse a history that the user does not begin.
            memory.insert(0, ModelRequest([prompt_part("", [])]))
        reply = _shown_reply(turn, history.attachments)
        earlier = [[0, remembered]] if remembered else []
        batch.notes.append({"type": "history", "messages": [*earlier, *map(dump_message, memory)]})
        history.batches.append(batch + _settled(turn, reply))
        remembered += len(memory)
    return history


def _turns(messages: Sequence[ModelMessage]) -> list[_Turn]:
    turns = [_Turn(None)]
    for message in messages:
        if isinstance(message, ModelResponse):
            turns[-1].reply.append(message)
            continue
        if results := [
            part for part in message.parts if not isinstance(part, UserPromptPart | SystemPromptPart)
        ]:
            turns[-1].reply.append(ModelRequest(results))
        turns += [_Turn(part) for part in message.parts if isinstance(part, UserPromptPart)]
    return turns if turns[0].reply else turns[1:]


def _message(prompt: UserPromptPart) -> Message:
    texts, files = [], []
    for item in [prompt.content] if isinstance(prompt.content, str) else prompt.content:
        match item:
            case str(text) | TextContent(content=text) | FileUrl(url=text):
                texts.append(text)
            case BinaryContent():
                files.append(Attachment(item.media_type, item.data))
    return Message("\n\n".join(texts), tuple(files), options={"metadata": _MARK})


def _for_the_model(reply: list[ModelMessage], trusts_tools: bool) -> list[ModelMessage]:
    """Responses are rebuilt without the ids and reasoning that a provider would look up in its own state."""
    kept: list[ModelMessage] = []
    for message in reply:
        if isinstance(message, ModelRequest):
            kept += [message] if trusts_tools else []
        elif parts := [
            replace(part, id=None, provider_name=None, provider_details=None)
            for part in message.parts
            if (isinstance(part, TextPart) and part.content)
            or (isinstance(part, ToolCallPart) and trusts_tools)
        ]:
            kept.append(ModelResponse(parts, model_name=message.model_name, timestamp=message.timestamp))
    return sanitize_messages(kept, allowed_file_url_schemes=())


def _shown_reply(turn: _Turn, attachments: list[Attachment]) -> Json | None:
    """The turn's one assistant message. Its files are added to `attachments`."""
    if not (responses := [each for each in turn.reply if isinstance(each, ModelResponse)]):
        return None
    message_id = new_id("entry")
    started = chunks.message_started(message_id, turn.id) | {
        "timestamp": timestamp(responses[0].timestamp.timestamp())
    }
    reply = Transcript([started, *_chunks(message_id, turn.reply)]).messages[0]
    for part in (part for response in responses for part in response.parts if isinstance(part, FilePart)):
        attachments.append(Attachment(part.content.media_type, part.content.data))
        reply["parts"].append(attachments[-1].part())
    if turn.prompt is None:
        # It answers no input, so a fork has nothing to send again.
        del reply["submissionId"]
    return reply | {"metadata": _MARK}


def _chunks(message_id: str, reply: list[ModelMessage]) -> Iterator[Json]:
    for message in reply:
        for part in message.parts:
            match part:
                case TextPart(content=text) | ThinkingPart(content=text) if text:
                    yield chunks.message_delta(
                        message_id, "text" if isinstance(part, TextPart) else "reasoning", text
                    )
                case BaseToolCallPart():
                    yield from tool_parts.call_chunks(message_id, part)
                case BaseToolReturnPart():
                    yield from tool_parts.result_chunks(part)
        yield chunks.message_completed(message_id)


def _settled(turn: _Turn, reply: Json | None) -> Batch:
    """`completed` says that the model finished, so a prompt that it never answered reads as aborted."""
    settlement = settlements.completed(None) if reply else settlements.aborted()
    settled = chunks.submission_settled(
        turn.id, settlement.outcome, settlement.error, turn.id if reply else None
    )
    return Batch(
        [*([chunks.message_replaced(reply)] if reply else []), settled], [closing.closed_note(settlement)]
    )
