"""One append to a stream, and the offsets and positions that name it."""

import re
from dataclasses import dataclass, field

from flue_workers.conversation.encoding import Json

_OFFSET = re.compile(r"0{16}_([0-9]{16})")
BEGINNING = -1


@dataclass
class Batch:
    chunks: list[Json] = field(default_factory=list)
    notes: list[Json] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.chunks or self.notes)

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(self.chunks + other.chunks, self.notes + other.notes)


def format_offset(number: int) -> str:
    return "-1" if number == BEGINNING else f"{0:016}_{number:016}"


def parse_offset(offset: str) -> int | None:
    if offset == "-1":
        return BEGINNING
    return int(match[1]) if (match := _OFFSET.fullmatch(offset)) else None


def conversation_id(uid: str) -> str:
    return f"conv_{uid.partition('_')[2]}"


def incarnation(uid: str) -> str:
    """A stream is only ever wiped together with its instance, so the `uid` names its incarnation."""
    return f"inc_{uid.partition('_')[2]}"


def opening_chunks(uid: str) -> list[Json]:
    """Batch 0, which is the same for every stream and so is never stored."""
    return [{"type": "conversation-reset", "snapshot": {"v": 1, "messages": [], "settlements": []}}]


def positioned(uid: str, number: int, chunks: list[Json]) -> list[Json]:
    """Stored chunks in their wire form."""
    conversation = conversation_id(uid)
    placed = [
        {**chunk, "conversationId": conversation, "position": {"batch": number, "index": index}}
        for index, chunk in enumerate(chunks)
    ]
    for chunk in placed:
        if "snapshot" in chunk:
            # Not stored, because a fork copies the chunk into another conversation.
            chunk["snapshot"] = chunk["snapshot"] | {
                "conversationId": conversation,
                "offset": format_offset(number),
            }
    return placed
