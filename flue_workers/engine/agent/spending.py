"""Turns what Pydantic AI counted, or could not count, into usage."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    BinaryContent,
    ModelMessage,
    ModelResponse,
)
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage, RunUsage

from flue_workers.conversation.encoding import Json, dumps
from flue_workers.conversation.memory import Memory
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.usage import Usage
from flue_workers.engine.durable.shared_usage import counted_in
from flue_workers.engine.providers import files

_CHARACTERS_PER_TOKEN = 4


class Meter:
    """Reads a run's own counter, which also covers rejected answers, compaction and nested agents."""

    def __init__(self, earlier: Usage) -> None:
        """The run's counter starts at `earlier`, which the reply's earlier runs spent."""
        self._counted = earlier

    def read(self, run: RunUsage, *, is_priced: bool) -> Usage | None:
        """What the run has spent since the last reading, as one request. None if nothing was reported."""
        # Nested agents with `FlueDurability` have counted their own part.
        before, nested = self._counted, counted_in(run)
        self._counted = Usage(
            0,
            run.input_tokens - nested.input_tokens,
            run.output_tokens - nested.output_tokens,
            float(run.cost or 0) - nested.cost,
        )
        if self._counted.tokens == before.tokens:
            return None
        return Usage(
            1,
            self._counted.input_tokens - before.input_tokens,
            self._counted.output_tokens - before.output_tokens,
            self._counted.cost - before.cost,
            int(not is_priced),
        )

    def read_between_responses(self, run: RunUsage) -> Usage | None:
        """What compaction and nested agents have spent. `max_steps` does not count their requests."""
        if (spent := self.read(run, is_priced=True)) is None:
            return None
        return replace(spent, requests=0, unpriced_requests=int(not spent.cost))


def estimated(model: object, request: Sequence[ModelMessage], text: str, setup: Json | None = None) -> Usage:
    """For a request that was cut off, or whose provider reports nothing: it was still paid for.

    `setup` is the memory's `request_setup`, whose model is the one that a fallback picked.
    """
    setup = setup or (
        {"model": model.model_name, "provider": model.system} if isinstance(model, Model) else {}
    )
    sent = [part for message in request for part in message.parts]
    characters = len(setup.get("instructions", "")) + len(dumps(setup.get("tools") or "")) + _length(sent)
    usage = RequestUsage(input_tokens=_tokens(characters), output_tokens=_tokens(len(text)))
    cost = None
    if "model" in setup:
        response = ModelResponse([], usage=usage, model_name=setup["model"], provider_name=setup["provider"])
        with suppress(LookupError, ValueError):
            cost = float(response.cost().total_price)
    return Usage.of_estimate(usage.input_tokens, usage.output_tokens, cost)


def estimated_cut_off(model: object, memory: Memory, transcript: Transcript) -> Json:
    """The `usage` note for the latest request, which never finished."""
    said = (
        transcript.response_text() + transcript.response_text("reasoning")
        if transcript.response_is_open
        else ""
    )
    spent = estimated(model, memory.history(), said, memory.request_setup)
    return spent.note(memory.request_setup.get("model") or getattr(model, "model_name", "")) | {
        "cutOff": True
    }


def _tokens(characters: int) -> int:
    return math.ceil(characters / _CHARACTERS_PER_TOKEN)


def _length(content: object) -> int:
    """In characters. What an image or a PDF costs cannot be told from here."""
    if isinstance(content, str):
        return len(content)
    if isinstance(content, dict):
        return _length([*content, *content.values()])
    if isinstance(content, list | tuple):
        return sum(map(_length, content))
    if isinstance(content, BinaryContent):
        return min(len(content.data), files.LONGEST_TEXT) if files.is_text(content.media_type) else 0
    if isinstance(content, BaseToolCallPart):
        return len(content.tool_name) + _length(content.args)
    if isinstance(content, BaseToolReturnPart):
        return len(content.model_response_str()) + _length(content.files)
    return _length(inner) if (inner := getattr(content, "content", None)) is not None else 0
