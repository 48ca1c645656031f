"""Turns a growing reply into Pydantic AI's events, telling each thing once."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pydantic_ai.messages import (
    AgentStreamEvent,
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolReturnPart,
)

from flue_api.protocols.parts import TEXTS, TOOL, is_open, was_denied
from flue_workers.conversation.encoding import Json, well_formed, well_formed_json


@dataclass(frozen=True)
class Data:
    """A data part, which replaces any earlier one of that name."""

    name: str
    value: Any


class Narrator:
    def __init__(self) -> None:
        self._finished_texts = 0
        #: The text that is being told, and how much of it has been.
        self._open_text: TextPart | ThinkingPart | None = None
        self._told_length = 0
        self._calls: set[str] = set()
        self._results: set[str] = set()
        self._data: dict[str, Any] = {}

    def skip(self, parts: list[Json], *, except_results: Container[str] = ()) -> None:
        """Take it that the client has these first parts of the reply."""
        calls = [part for part in parts if part["type"] == TOOL]
        self._finished_texts = sum(part["type"] in TEXTS for part in parts)
        self._calls = {call["toolCallId"] for call in calls}
        self._results = {
            call["toolCallId"]
            for call in calls
            if not (is_open(call) or call["toolCallId"] in except_results)
        }

    def retract(self, parts: list[Json]) -> None:
        """The reply has lost its latest text, and these parts are left."""
        self._finished_texts = min(self._finished_texts, sum(part["type"] in TEXTS for part in parts))

    def news(self, parts: list[Json]) -> Iterator[AgentStreamEvent | Data]:
        texts = 0
        for kind, group in groupby(parts, lambda part: str(part["type"])):
            if kind == TOOL:
                yield from self._tools(list(group))
            elif kind in TEXTS:
                for part in group:
                    if (texts := texts + 1) > self._finished_texts:
                        yield from self._text(part, is_last=part is parts[-1])
            elif kind.startswith("data-"):
                yield from self._datum(kind.removeprefix("data-"), next(group)["data"])

    def end_text(self) -> Iterator[AgentStreamEvent]:
        if self._open_text is not None:
            yield PartEndEvent(index=0, part=self._open_text)
            self._finished_texts += 1
            self._open_text, self._told_length = None, 0

    def _text(self, part: Json, *, is_last: bool) -> Iterator[AgentStreamEvent]:
        is_text, new = part["type"] == "text", well_formed(part["text"][self._told_length :])
        self._told_length = len(part["text"])
        if self._open_text is None:
            self._open_text = TextPart(new) if is_text else ThinkingPart(new)
            yield PartStartEvent(index=0, part=self._open_text)
        elif new:
            delta = TextPartDelta(new) if is_text else ThinkingPartDelta(content_delta=new)
            yield PartDeltaEvent(index=0, delta=delta)
        if part["state"] == "done" or not is_last:
            yield from self.end_text()

    def _tools(self, calls: list[Json]) -> Iterator[AgentStreamEvent]:
        # All the parts before any call, or the event stream would put each in a step of its own.
        new = [call_part(call) for call in calls if call["toolCallId"] not in self._calls]
        for part in new:
            self._calls.add(part.tool_call_id)
            yield PartStartEvent(index=0, part=part)
            yield PartEndEvent(index=0, part=part)
        for part in new:
            yield FunctionToolCallEvent(part, args_valid=True)
        for call in calls:
            if not (is_open(call) or call["toolCallId"] in self._results):
                self._results.add(call["toolCallId"])
                yield FunctionToolResultEvent(_result_part(well_formed_json(call)))

    def _datum(self, name: str, value: Any) -> Iterator[Data]:
        if name not in self._data or self._data[name] is not value:
            self._data[name] = value
            yield Data(well_formed(name), well_formed_json(value))


def call_part(call: Json) -> ToolCallPart:
    return ToolCallPart(call["toolName"], well_formed_json(call["input"]), call["toolCallId"])


def _result_part(call: Json) -> ToolReturnPart:
    name, call_id = call["toolName"], call["toolCallId"]
    if call["state"] == "output-available":
        return ToolReturnPart(name, call["output"], call_id)
    return ToolReturnPart(
        name, call["errorText"], call_id, outcome="denied" if was_denied(call) else "failed"
    )
