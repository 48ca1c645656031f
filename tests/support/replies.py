"""The scripted model's replies, as a list of steps. Tests build odd ones for `model.queue`."""

import json
from dataclasses import dataclass, field

HOLD = object()  # Pause until the test releases the tag.
STALL = object()  # Pause until the client hangs up.
CUT = object()  # Drop the connection.


@dataclass
class Words:
    """Text to send that counts towards `words_sent`."""

    text: str
    count: int = 1


@dataclass
class Raw:
    """An exact reply. A step is text or bytes to send, seconds to pause, `HOLD`, `STALL` or `CUT`."""

    steps: list
    status: int = 200
    content_type: str = "text/event-stream"
    headers: dict = field(default_factory=dict)

    @classmethod
    def json(cls, body, status=200, headers=None):
        return cls([json.dumps(body)], status, "application/json", headers or {})


def sse(data, event=None):
    """One server-sent event with a JSON payload."""
    return (f"event: {event}\n" if event else "") + f"data: {json.dumps(data)}\n\n"


def chat_stream(*deltas, finish="stop"):
    """A streamed OpenAI reply. A delta is text, an OpenAI delta object, `HOLD`, `STALL` or `CUT`."""
    deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas]
    steps = [_chunk(delta) if isinstance(delta, dict) else delta for delta in deltas]
    return Raw([_chunk({"role": "assistant"}), *steps, _ending(finish, len(deltas))])


def scripted_reply(script, request_number, streamed):
    if status := script.trigger("fail", request_number):
        error = {"message": f"scripted {status}", "type": "scripted", "code": str(status)}
        return Raw.json({"error": error}, status, {"Retry-After": "1"} if status == 429 else None)
    calls = script.tool_calls()
    words = [] if calls else script.words_left()
    finish = "tool_calls" if calls else "stop"
    pauses = {"hold": HOLD, "stall": STALL, "cut": CUT}
    faults = [(script.trigger(name, request_number), step) for name, step in pauses.items()]
    steps = [script.seconds("first_ms")]

    if not streamed:
        message = {"role": "assistant", "content": "".join(words) or None, "tool_calls": calls or None}
        body = _envelope("chat.completion", {"message": message, "finish_reason": finish}, len(words))
        steps += [step for position, step in faults if position is not None]
        steps += [script.seconds("pace_ms") * len(words), Words(json.dumps(body), len(words))]
        return Raw(steps, content_type="application/json")

    steps.append(_chunk({"role": "assistant", "content": ""}))
    for sent, word in enumerate(words):
        steps += [step for position, step in faults if position == sent]
        steps += [Words(_chunk({"content": word})), script.seconds("pace_ms")]
    if script.trigger("hold", request_number) == len(words):
        steps.append(HOLD)
    if calls:
        steps.append(_chunk({"tool_calls": calls}))
    return Raw([*steps, _ending(finish, len(words))])


def _chunk(delta):
    return sse(_envelope("chat.completion.chunk", {"delta": delta, "finish_reason": None}))


def _ending(finish, tokens):
    last = _envelope("chat.completion.chunk", {"delta": {}, "finish_reason": finish}, tokens)
    return sse(last) + "data: [DONE]\n\n"


def _envelope(kind, choice, tokens=None):
    body = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": "scripted"}
    if tokens is not None:
        body["usage"] = {"prompt_tokens": 10, "completion_tokens": tokens, "total_tokens": tokens + 10}
    return body | {"choices": [{"index": 0, **choice}]}
