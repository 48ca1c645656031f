"""Keeps recent instances' memories folded, so that a long conversation's next turn reads only what is new."""

from collections import OrderedDict
from dataclasses import dataclass, field

from flue_workers.conversation.encoding import loads
from flue_workers.conversation.memory import Memory

_MOST_ENTRIES = 512
_MOST_BYTES = 32 * 1024 * 1024


@dataclass
class Remembered:
    memory: Memory = field(default_factory=Memory)
    #: The last batch that is folded in.
    head: int = 0
    #: Roughly the bytes that it holds.
    size: int = 0

    def catch_up(self, notes: list[str]) -> None:
        for encoded in notes:
            self.memory.extend(loads(encoded))
            self.size += len(encoded)


class Memories:
    def __init__(self) -> None:
        self._kept: OrderedDict[str, Remembered] = OrderedDict()
        self._size = 0

    def take(self, uid: str) -> Remembered:
        """An attempt runs ahead of the ledger, so the entry is its own until it has settled."""
        remembered = self._kept.pop(uid, None) or Remembered()
        self._size -= remembered.size
        return remembered

    def keep(self, uid: str, remembered: Remembered) -> None:
        self.take(uid)
        self._kept[uid] = remembered
        self._size += remembered.size
        while len(self._kept) > _MOST_ENTRIES or self._size > _MOST_BYTES:
            self.take(next(iter(self._kept)))
