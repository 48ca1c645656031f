"""Joins neighbouring text deltas in a provider's event stream, before its SDK parses them. Pure.

The SDK and Pydantic AI spend hundreds of microseconds on each event, whatever its length. Any event
that is not plainly a piece of text in a known format passes through byte for byte.
"""

from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from flue_workers.conversation.encoding import Json, dumps

_DATA = b"data: "
_END = b"\n\n"
#: A chunk with any other field, such as citations, may say something that merging would lose.
_CHAT_FIELDS = {
    "id",
    "object",
    "created",
    "model",
    "choices",
    "usage",
    "service_tier",
    "system_fingerprint",
    "obfuscation",
}
_ANTHROPIC_TEXT = {"text_delta": "text", "thinking_delta": "thinking"}


@dataclass
class _Delta:
    event: bytes
    payload: Json
    #: The object in `payload` that has the text, and its key there.
    holder: Json
    key: str
    #: Equal for deltas that extend the same text.
    target: tuple[Any, ...]
    is_merged: bool = False

    def encoded(self) -> bytes:
        if not self.is_merged:
            return self.event + _END
        return self.event[: self.event.index(_DATA)] + _DATA + dumps(self.payload).encode() + _END


class DeltaMerger:
    """Feed it the bytes as they arrive, and take them back when the SDK should have them."""

    def __init__(self) -> None:
        self._unfinished = b""
        self._ready: list[bytes] = []
        self._held: _Delta | None = None
        self.has_shown_text = False

    @property
    def is_urgent(self) -> bool:
        """Whether it holds more than further text: the first token, a tool call, the end."""
        return bool(self._ready)

    def feed(self, data: bytes) -> None:
        *events, self._unfinished = (self._unfinished + data).split(_END)
        for event in events:
            self._add(event)
        if b"\r" in self._unfinished:
            # Other line endings are legal, and are left to the SDK.
            self.finish()

    def finish(self) -> None:
        self._release()
        self._ready.append(self._unfinished)
        self._unfinished = b""

    def take(self) -> bytes:
        self._release()
        ready, self._ready = self._ready, []
        return b"".join(ready)

    def _add(self, event: bytes) -> None:
        delta, held = _as_delta(event), self._held
        if delta is not None and held is not None and delta.target == held.target:
            held.holder[held.key] += delta.holder[delta.key]
            if "sequence_number" in delta.payload:  # A suspended stream resumes after this number.
                held.payload["sequence_number"] = delta.payload["sequence_number"]
            held.is_merged = True
            return
        self._release()
        if delta is not None and self.has_shown_text:
            self._held = delta
        else:
            self._ready.append(event + _END)
            self.has_shown_text |= delta is not None

    def _release(self) -> None:
        if self._held is not None:
            self._ready.append(self._held.encoded())
            self._held = None


def _as_delta(event: bytes) -> _Delta | None:
    try:
        payload = from_json(event.partition(_DATA)[2], allow_inf_nan=False)
    except ValueError:
        return None
    match payload:
        case {"choices": [{"delta": dict(delta), **choice}]} if not payload.get("usage"):  # OpenAI chat
            given = [key for key, value in delta.items() if value and key != "role"]
            is_plain = payload.keys() <= _CHAT_FIELDS and not any(
                value for key, value in choice.items() if key != "index"
            )
            if (
                is_plain
                and given in (["content"], ["reasoning_content"])
                and isinstance(delta[given[0]], str)
            ):
                return _Delta(event, payload, delta, given[0], (given[0], choice.get("index")))
        case {"type": "content_block_delta", "index": index, "delta": dict(delta)}:  # Anthropic
            key = _ANTHROPIC_TEXT.get(delta.get("type", ""))
            if key is not None and isinstance(delta.get(key), str) and len(delta) == 2:
                return _Delta(event, payload, delta, key, (key, index))
        case {"type": "response.output_text.delta", "delta": str()} if not payload.get("logprobs"):  # OpenAI
            return _Delta(
                event, payload, payload, "delta", (payload.get("item_id"), payload.get("content_index"))
            )
    return None
