"""Compares model messages by what they say, since a history processor may copy or edit any of them."""

from collections.abc import Hashable, Sequence
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_ai.messages import BinaryContent, ModelMessage

from flue_workers.conversation.model_messages import dump_message

_PLAIN = frozenset({str, type(None), int, float, bool})


def fingerprint(value: Any) -> Hashable:
    """Equal for two values with the same content. It shares their strings, so it takes little memory."""
    kind: type = type(value)
    if kind in _PLAIN:
        return (value,)
    if _is_record(kind) and hasattr(value, "__dict__"):
        fields = vars(value).copy()
        # A part that is rebuilt gets a new timestamp, which no model sees.
        fields.pop("timestamp", None)
        items = fields.values()
        # Every part of the history comes here several times a request, and most hold only plain values.
        if _PLAIN.issuperset(map(type, items)):
            return (id(kind), *items)
        return (id(kind), *[item if type(item) in _PLAIN else fingerprint(item) for item in items])
    if isinstance(value, list | tuple):
        return tuple(map(fingerprint, value))
    if isinstance(value, dict):
        return tuple((key, fingerprint(item)) for key, item in value.items())
    if isinstance(value, BinaryContent):
        return value.identifier, value.media_type
    return value if isinstance(value, Hashable) else repr(value)


@lru_cache(maxsize=256)
def _is_record(kind: type) -> bool:
    has_fields = is_dataclass(kind) or issubclass(kind, BaseModel)
    return has_fields and not issubclass(kind, BinaryContent | list | tuple | dict)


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
    if stored and theirs[: len(stored)] == stored:
        return [[0, len(stored)], *map(dump_message, messages[len(stored) :])]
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
