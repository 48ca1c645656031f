"""Folds update chunks as Flue's protocol tells a client to. It shares no code with the server's fold."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

Json = dict[str, Any]

_ENVELOPE = ("type", "conversationId", "position")


def content(snapshot: Json) -> Json:
    return {"messages": snapshot["messages"], "settlements": snapshot["settlements"]}


def fold(chunks: Iterable[Json], snapshot: Json | None = None) -> Json:
    """The `content` that a client holds once it has applied `chunks` to `snapshot`."""
    held = deepcopy(content(snapshot)) if snapshot else {"messages": [], "settlements": []}
    for chunk in deepcopy(list(chunks)):
        if chunk["type"] == "conversation-reset":
            held = content(chunk["snapshot"])
        elif chunk["type"] == "submission-settled":
            held["settlements"].append({key: chunk[key] for key in chunk if key not in _ENVELOPE})
        else:
            _apply(held["messages"], chunk)
    return held


def _apply(messages: list[Json], chunk: Json) -> None:
    by_id = {message["id"]: message for message in messages}
    match chunk["type"]:
        case "message-appended" if known := by_id.get(chunk["message"]["id"]):
            messages[messages.index(known)] = chunk["message"]
        case "message-appended":
            messages.append(chunk["message"])
        case "message-started":
            if chunk["messageId"] not in by_id:
                opened = {"role": "assistant", "purpose": "assistant", "display": "visible", "parts": []}
                given = _some(chunk, "submissionId", "turnId", "metadata", "timestamp")
                messages.append({"id": chunk["messageId"], **opened, **given})
        case "tool-output" | "tool-output-error":
            parts = (part for message in reversed(messages) for part in message["parts"])
            call: Json = next((part for part in parts if part.get("toolCallId") == chunk["toolCallId"]), {})
            call["state"] = "output-available" if chunk["type"] == "tool-output" else "output-error"
            call.update(_some(chunk, "output", "errorText", "durationMs"))
        case "message-metadata":
            message = by_id[chunk["messageId"]]
            message["metadata"] = _deep_merge(message.get("metadata"), chunk["metadata"])
        case _ if chunk["messageId"] in by_id:
            _extend(by_id[chunk["messageId"]]["parts"], chunk)


def _extend(parts: list[Json], chunk: Json) -> None:
    last = parts[-1] if parts else {}
    match chunk["type"]:
        case "message-delta" if (last.get("type"), last.get("state")) == (chunk["kind"], "streaming"):
            last["text"] += chunk["delta"]
        case "message-delta":
            _finish([last])
            parts.append({"type": chunk["kind"], "text": chunk["delta"], "state": "streaming"})
        case "tool-input":
            if chunk["toolCallId"] not in [part.get("toolCallId") for part in parts]:
                _finish(parts)
                call = _some(chunk, "toolName", "toolCallId", "input")
                parts.append({"type": "dynamic-tool", "state": "input-available", **call})
        case "data-part":
            kind = f"data-{chunk['name']}"
            if kind not in [part["type"] for part in parts]:
                parts.append({"type": kind})
            next(part for part in parts if part["type"] == kind)["data"] = chunk["data"]
        case "message-completed":
            _finish(parts)
        case unknown:
            raise ValueError(f"This fold does not know the chunk type {unknown!r}.")


def _deep_merge(old: object, new: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _deep_merge(old.get(key), value) for key, value in new.items()}
    return new


def _finish(parts: list[Json]) -> None:
    for part in parts:
        if part.get("state") == "streaming":
            part["state"] = "done"


def _some(chunk: Json, *names: str) -> Json:
    return {name: chunk[name] for name in names if name in chunk}
