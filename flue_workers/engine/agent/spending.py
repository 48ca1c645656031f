"""Turns what Pydantic AI counted, or could not count, into usage."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage, RunUsage

from flue_workers.conversation.usage import Usage

_CHARACTERS_PER_TOKEN = 4


class Meter:
    """Reads a run's own counter, which also covers rejected answers, compaction and nested agents."""

    def __init__(self) -> None:
        self._counted = Usage()

    def read(self, run: RunUsage, *, is_priced: bool) -> Usage | None:
        """What the run has spent since the last reading, as one request. None if nothing was reported."""
        before, self._counted = (
            self._counted,
            Usage(0, run.input_tokens, run.output_tokens, float(run.cost or 0)),
        )
        if self._counted.tokens == before.tokens:
            return None
        return Usage(
            1,
            run.input_tokens - before.input_tokens,
            run.output_tokens - before.output_tokens,
            self._counted.cost - before.cost,
            int(not is_priced),
        )

    def read_between_responses(self, run: RunUsage) -> Usage | None:
        """What compaction and nested agents have spent. `max_steps` does not count their requests."""
        if (spent := self.read(run, is_priced=True)) is None:
            return None
        return replace(spent, requests=0, unpriced_requests=int(not spent.cost))


def _tokens(content: object) -> int:
    if isinstance(content, dict | list):
        return sum(map(_tokens, content.values() if isinstance(content, dict) else content))
    return math.ceil(len(content) / _CHARACTERS_PER_TOKEN) if isinstance(content, str) else 0


def estimated(model: object, request: Sequence[ModelMessage], text: str) -> Usage:
    """For a request that was cut off, or whose provider reports nothing: it was still paid for."""
    sent = (getattr(part, "content", None) for message in request for part in message.parts)
    usage = RequestUsage(input_tokens=sum(map(_tokens, sent)), output_tokens=_tokens(text))
    cost = None
    if isinstance(model, Model):
        response = ModelResponse([], usage=usage, model_name=model.model_name, provider_name=model.system)
        with suppress(LookupError, ValueError):
            cost = float(response.cost().total_price)
    return Usage.of_request(usage.input_tokens, usage.output_tokens, cost)
