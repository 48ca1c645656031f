"""What an attempt does next follows from the stream alone."""

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart

from flue_workers.conversation import chunks
from flue_workers.conversation.memory import Memory
from flue_workers.conversation.model_messages import dump_message, dump_parts
from flue_workers.conversation.recovery import classify
from flue_workers.conversation.transcript import Transcript

INPUT = {"type": "input", "submissionId": "sub_1", "text": "hi", "files": []}


def history(*parts):
    messages = [ModelRequest.user_text_prompt("hi"), *([ModelResponse(parts)] if parts else [])]
    return {"type": "history", "messages": [dump_message(message) for message in messages]}


def started(call_id, policy="report"):
    return {"type": "started", "toolCallId": call_id, "onInterrupt": policy}


def result(call_id):
    return {"type": "result", "toolCallId": call_id, "parts": dump_parts([ToolReturnPart("t", 1, call_id)])}


CALLS = history(ToolCallPart("t", {}, "a"), ToolCallPart("t", {}, "b"))
DEFERRED = {"type": "deferred", "toolCallId": "a", "deferral": {"kind": "result", "metadata": None}}


@pytest.mark.parametrize(
    ("notes", "expected", "calls"),
    [
        ([INPUT], "CallModel", ""),
        ([INPUT, history()], "CallModel", ""),
        ([INPUT, history(), {"type": "partial", "text": "so far"}], "CallModel", ""),
        ([INPUT, CALLS], "RunTools", "ab"),
        ([INPUT, CALLS, started("a")], "ReportInterrupted", "a"),
        ([INPUT, CALLS, started("a", "rerun")], "RunTools", "ab"),
        ([INPUT, CALLS, started("a"), DEFERRED], "RunTools", "ab"),
        ([INPUT, CALLS, started("a"), started("b"), result("a")], "ReportInterrupted", "b"),
        ([INPUT, CALLS, started("a"), result("a")], "RunTools", "b"),
        ([INPUT, CALLS, result("a"), result("b")], "CallModel", ""),
        ([INPUT, CALLS, started("a"), {"type": "closed", "forgetInput": False}, INPUT], "CallModel", ""),
        ([INPUT, history(TextPart("done"))], "TakeOutput", ""),
        ([INPUT, history(TextPart("done")), {"type": "answered", "output": "done"}], "Settle", ""),
        ([INPUT, history(TextPart("done")), {"type": "answered", "output": "done"}, INPUT], "CallModel", ""),
    ],
)
def test_the_next_step(notes, expected, calls):
    step = classify(Transcript(), Memory(notes))
    assert type(step).__name__ == expected
    assert "".join(call.tool_call_id for call in getattr(step, "calls", [])) == calls


def test_an_open_model_step_is_closed_first():
    transcript = Transcript([chunks.message_started("entry_1", "sub_1")])
    assert type(classify(transcript, Memory([INPUT, history()]))).__name__ == "ClosePartial"


def test_a_message_that_joins_after_a_response_does_not_become_the_prompt():
    joined = INPUT | {"submissionId": "sub_2", "text": "thanks"}
    assert Memory([INPUT, joined]).progress.prompt.content == "thanks"
    usage = {"type": "usage", "model": "m", "usage": {"requests": 1}}
    assert Memory([INPUT, usage, CALLS, joined]).progress.prompt.content == "hi"
