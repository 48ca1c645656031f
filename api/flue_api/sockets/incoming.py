"""Tells apart the frames that a client sends."""

import json
from typing import Any, NamedTuple

from flue_api.http.json_input import ValueCounter, parse_json
from flue_workers.errors import Refusal
from flue_workers.settings import Settings


class SetState(NamedTuple):
    state: Any
    #: Set if the frame's JSON breaks a limit.
    error: str | None


class Call(NamedTuple):
    id: str
    method: str
    args: list[Any]
    error: str | None


def read(message: str | bytes, limits: Settings) -> SetState | Call | None:
    """None for any frame that is meant for the agent's own handler. Refuses one with too many values."""
    if not isinstance(message, str) or not message.lstrip().startswith("{"):
        return None
    ValueCounter(limits.max_json_values).feed(message.encode())
    frame, error = _parsed(message, limits.max_json_depth)
    match frame:
        case {"type": "cf_agent_state", "state": value}:
            return SetState(value, error)
        case {"type": "rpc", "id": str(call_id), "method": str(method), "args": list(args)}:
            return Call(call_id, method, args, error)
    return None


def _parsed(text: str, max_depth: int) -> tuple[Any, str | None]:
    try:
        return parse_json(text, max_depth), None
    except Refusal as refusal:
        try:
            # JSON that only breaks a limit is still read, so that its sender can be told.
            return json.loads(text), refusal.details or refusal.message
        except (ValueError, RecursionError):
            return None, None
