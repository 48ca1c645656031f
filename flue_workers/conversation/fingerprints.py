"""Compares model messages by what they say, since a history processor may copy or edit any of them."""

from collections.abc import Hashable, Sequence
from dataclasses import is_dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_ai.messages import BinaryContent, ModelMessage

from flue_workers.conversation.model_messages import dump_message

_PLAIN = frozenset({str, type(None), int, float, bool})


def fingerprint(value: Any) -> Hashable:
    """Equal for two values with the same content. It shares their strings, so it takes little memory."""
    if type(value) in _PLAIN:
        return (value,)
    if isinstance(value, list | tuple):
        return tuple(map(fingerprint, value))
    if isinstance(value, dict):
        return tuple((key, fingerprint(item)) for key, item in value.items())
    if isinstance(value, BinaryContent):
        return value.identifier, value.media_type
    if (is_dataclass(value) or isinstance(value, BaseModel)) and hasattr(value, "__dict__"):
        # A part that is rebuilt gets a new timestamp, which no model sees.
        fields = [item for name, item in vars(value).items() if name != "timestamp"]
        return (id(type(value)), *(item if type(item) in _PLAIN else fingerprint(item) for item in fields))
    return value if isinstance(value, Hashable) else repr(value)


class Fingerprint(NamedTuple):
    kind: str
    parts: tuple[Hashable, ...]
    metadata: Hashable


def of_message(message: ModelMessage) -> Fingerprint:
    return Fingerprint(message.kind, tuple(map(fingerprint, message.parts)), fingerprint(message.metadata))


def as_entries(
    messages: Sequence[ModelMessage], theirs: list[Fingerprint], stored: list[Fingerprint]
) -> list[Any]:
    """`messages` as ranges of the stored messages, and in full where they are new."""
    positions = {each: at for at, each in reversed(list(enumerate(stored)))}
    entries: list[Any] = []
    for message, own in zip(messages, theirs, strict=True):
        last = entries[-1] if entries and isinstance(entries[-1], list) else None
        if last and last[1] < len(stored) and stored[last[1]] == own:
            last[1] += 1
        elif (at := positions.get(own)) is not None and not (last and at < last[1]):
            entries.append([at, at + 1])
        else:
            # A message that repeats an earlier one has its own time, usage and instructions.
            entries.append(dump_message(message))
    return entries
