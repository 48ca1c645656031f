"""Keeps a history one that its provider accepts."""

from collections.abc import Collection
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    MultiModalContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)

from flue_workers.conversation.model_messages import with_files

_WITHHELD = "(A file was here, which the model's provider no longer accepts. Its id is {}.)"


def without_older_files(history: list[ModelMessage], kept: Collection[str]) -> list[ModelMessage]:
    def withheld(file: MultiModalContent) -> MultiModalContent | str:
        return file if file.identifier in kept else _WITHHELD.format(file.identifier)

    return [with_files(message, withheld) for message in history]


def without_older_reasoning(history: list[ModelMessage]) -> list[ModelMessage]:
    """A provider needs the reasoning of the response whose tool results it is being sent, and no other."""
    responses = [message for message in history if isinstance(message, ModelResponse)]
    needed = responses[-1] if responses and responses[-1].tool_calls else None
    return [
        _without_reasoning(message)
        if isinstance(message, ModelResponse) and message is not needed
        else message
        for message in history
    ]


def _without_reasoning(response: ModelResponse) -> ModelResponse:
    if not any(isinstance(part, ThinkingPart) for part in response.parts):
        return response
    # OpenAI refuses an item's id without the reasoning item that came before it.
    parts = [
        replace(part, id=None) if isinstance(part, TextPart | ToolCallPart) else part
        for part in response.parts
        if not isinstance(part, ThinkingPart)
    ]
    return replace(response, parts=parts)
