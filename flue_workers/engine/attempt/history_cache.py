"""Keeps recent instances' memories folded, so that a conversation's next reply reads only what is new."""

from collections import OrderedDict
from dataclasses import dataclass, field

from flue_workers.conversation.encoding import loads
from flue_workers.conversation.memory import Memory

_MOST_ENTRIES = 512
_MOST_BYTES = 32 * 1024 * 1024


@dataclass
class CachedHistory:
    memory: Memory = field(default_factory=Memory)
    #: The last batch that is folded in.
    head: int = 0
    #: Roughly the bytes that it holds.
    size: int = 0

    def catch_up(self, notes: list[str]) -> None:
        for encoded in notes:
            self.memory.extend(loads(encoded))
            self.size += len(encoded)


class HistoryCache:
    def __init__(self) -> None:
        self._kept: OrderedDict[str, CachedHistory] = OrderedDict()
        self._size = 0

    def take(self, uid: str) -> CachedHistory:
        """An attempt runs ahead of the ledger, so the entry is its own until it has settled."""
        cached = self._kept.pop(uid, None) or CachedHistory()
        self._size -= cached.size
        return cached

    def keep(self, uid: str, cached: CachedHistory) -> None:
        self.take(uid)
        self._kept[uid] = cached
        self._size += cached.size
        while len(self._kept) > _MOST_ENTRIES or self._size > _MOST_BYTES:
            self.take(next(iter(self._kept)))
