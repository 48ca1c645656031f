"""What a reader sees happen to a reply, in no protocol's terms. `index` is a position among its parts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from flue_workers.conversation.chunks import TextKind
from flue_workers.conversation.encoding import Json
from flue_workers.errors import Refusal

T = TypeVar("T")


@dataclass
class Opened:
    """Always the first event."""

    #: The reply so far, if it has begun.
    reply: Json | None


@dataclass
class ReplyBegan:
    """The reply had not begun when the reader opened, and now has."""

    reply: Json


@dataclass
class TextStarted:
    kind: TextKind
    index: int


@dataclass
class TextDelta:
    kind: TextKind
    index: int
    text: str


@dataclass
class TextEnded:
    kind: TextKind
    index: int


@dataclass
class TextRetracted:
    """An output validator rejected the latest text."""

    #: The reply without that text.
    reply: Json


@dataclass
class ToolsCalled:
    #: Tool parts that stand next to each other, by index.
    calls: dict[int, Json]


@dataclass
class ToolFinished:
    index: int
    call: Json


@dataclass
class FileAdded:
    index: int
    file: Json


@dataclass
class DataChanged:
    """A data part, which replaces any earlier one of that name."""

    name: str
    value: Any


@dataclass
class Parked:
    """Right now, the reply cannot go on until these requests are answered."""

    requests: list[Json]


@dataclass
class Blocked:
    """Right now, the message is queued behind another reply, which waits for these requests."""

    requests: list[Json]


@dataclass
class Settled:
    settlement: Json


@dataclass
class ReadFailed:
    """The reader cannot go on. The work is not affected."""

    refusal: Refusal


Event = (
    Opened
    | ReplyBegan
    | TextStarted
    | TextDelta
    | TextEnded
    | TextRetracted
    | ToolsCalled
    | ToolFinished
    | FileAdded
    | DataChanged
    | Parked
    | Blocked
    | Settled
    | ReadFailed
)


class Translator(ABC, Generic[T]):
    """Writes one reader's events in a protocol's form."""

    #: Set this to stop reading before the submission has settled.
    is_done = False

    @abstractmethod
    def translate(self, event: Event) -> Iterable[T]: ...
