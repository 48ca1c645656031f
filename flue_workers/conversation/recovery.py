"""Decides, from the stream alone, what an attempt does next."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import ModelResponse, ToolCallPart

from flue_workers.conversation.memory import Memory
from flue_workers.conversation.transcript import Transcript


@dataclass(frozen=True)
class ClosePartial:
    """A model response was cut off. Its text is kept, and the model will be asked to go on from it."""


@dataclass(frozen=True)
class ReportInterrupted:
    """These calls were cut off and are not safe to run again. The model is told so."""

    calls: list[ToolCallPart]


@dataclass(frozen=True)
class RunTools:
    """These calls of the latest response have no result. A person must rule on those in `ask`."""

    calls: list[ToolCallPart]
    ask: list[ToolCallPart]


@dataclass(frozen=True)
class CallModel:
    """The history ends in a request."""


@dataclass(frozen=True)
class TakeOutput:
    """The model's last response is stored, and only its output is still to be worked out."""

    response: ModelResponse


@dataclass(frozen=True)
class Settle:
    output: Any


Next = ClosePartial | ReportInterrupted | RunTools | CallModel | TakeOutput | Settle


def classify(transcript: Transcript, memory: Memory) -> Next:
    if transcript.response_is_open:
        return ClosePartial()
    if memory.progress.answered:
        return Settle(memory.progress.output)
    if calls := memory.open_calls():
        if unsafe := _cut_off(memory, calls, "report"):
            return ReportInterrupted(unsafe)
        return RunTools(calls, ask=_cut_off(memory, calls, "ask"))
    if not memory.pending and isinstance(last := memory.messages[-1], ModelResponse):
        return TakeOutput(last)
    return CallModel()


def _cut_off(memory: Memory, calls: list[ToolCallPart], policy: str) -> list[ToolCallPart]:
    runs = memory.progress.tool_runs
    return [
        call
        for call in calls
        if (run := runs.get(call.tool_call_id)) and run.deferral is None and run.on_interrupt == policy
    ]
