"""Keeps a conversation going once it outgrows its model's context.

Pydantic AI decides when to compact, and retries a request that overflowed. It has no summariser of
its own, so this supplies one for agents whose capabilities include none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CompactionThreshold
from pydantic_ai.capabilities.compaction import CompactionRequest, CompactionResult
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import (
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from flue_workers.conversation.memory import asks_to_continue
from flue_workers.engine.providers.failures import StreamCutOff, member_errors
from flue_workers.engine.providers.guard import Guard, Request

_INSTRUCTIONS = (
    "You keep the notes from which an assistant will continue a long conversation. Merge the notes so far "
    "with the next part of the transcript. Keep the user's goals and preferences, facts, names, numbers, "
    "decisions, what each tool call did, and what is still open. Reply with the new notes only, briefly."
)
_SMALLEST_SLICE = 500


async def compact(request: CompactionRequest, guard: Guard) -> CompactionResult | None:
    messages = request.messages
    kept = _tail_length(messages)
    if not (transcript := "\n".join(_lines(messages[:-kept]))):
        return None
    summary, usage = await _summarize(request.conversation_request.model, guard, transcript)
    part = CompactionPart(content=summary)
    standing = [each for each in messages[0].parts if isinstance(each, SystemPromptPart)]
    compacted = [ModelRequest([*standing, part]), *messages[-kept:]]
    return CompactionResult(messages=compacted, part=part, handler="flue-summary", usage=usage, kept_from=1)


async def _summarize(model: Model, guard: Guard, transcript: str) -> tuple[str, RequestUsage]:
    """In slices, since the whole is what no longer fits."""
    notes, usage, size = "", RequestUsage(), len(transcript) // 2 + _SMALLEST_SLICE
    while transcript:
        try:
            response = await _ask(
                model, guard, f"Notes so far:\n{notes or '(none)'}\n\nTranscript:\n{transcript[:size]}"
            )
        except Exception as error:
            errors = member_errors(error)
            if size <= _SMALLEST_SLICE or not any(
                isinstance(each, ModelContextWindowExceededError) for each in errors
            ):
                raise
            size //= 2
        else:
            notes, usage, transcript = response.text or notes, usage + response.usage, transcript[size:]
    return notes or "(no summary)", usage


async def _ask(model: Model, guard: Guard, prompt: str) -> ModelResponse:
    """Streamed, so that a slow summary is not taken for a stall."""
    sent: list[Request] = []
    guarded = replace(guard, on_request=sent.append).around(model)
    messages = [ModelRequest.user_text_prompt(prompt, instructions=_INSTRUCTIONS)]
    async with model_request_stream(guarded, messages) as stream:
        async for _ in stream:
            guard.silence.heard()
    if (response := stream.get()).state == "incomplete" or sent[-1].was_cut_off:
        raise StreamCutOff
    return response


def default_threshold(agent: AbstractAgent[Any, Any]) -> list[AbstractCapability[Any]]:
    own: list[AbstractCapability[Any]] = []
    agent.root_capability.apply(own.append)
    knows_window = isinstance(agent.model, Model) and agent.model.context_window is not None
    if knows_window and not any(isinstance(each, CompactionThreshold) for each in own):
        return [CompactionThreshold()]
    return []


def _tail_length(messages: Sequence[ModelMessage]) -> int:
    """Tool results stay with the response that called for them, and cut-off text with its continuation."""
    kept = 1
    while kept + 1 < len(messages) and asks_to_continue(messages[-kept]):
        kept += 2
    return kept + any(isinstance(part, ToolReturnPart) for part in messages[-kept].parts)


def _lines(messages: Sequence[ModelMessage]) -> Iterator[str]:
    for part in (part for message in messages for part in message.parts):
        match part:
            case CompactionPart(content=str(content)):
                yield f"Earlier notes: {content}"
            case UserPromptPart(content=content):
                items = [content] if isinstance(content, str) else content
                yield "User: " + " ".join(item if isinstance(item, str) else "(attachment)" for item in items)
            case TextPart(content=content):
                yield f"Assistant: {content}"
            case ToolCallPart():
                yield f"Call to {part.tool_name}: {part.args_as_json_str()}"
            case ToolReturnPart():
                yield f"Result of {part.tool_name}: {part.model_response_str()}"
