"""Keeps recent instances' memories folded, so that a conversation's next reply reads only what is new."""

from dataclasses import dataclass, field

from flue_workers.conversation.encoding import dumps, loads
from flue_workers.conversation.memory import Memory
from flue_workers.engine.sized_cache import SizedCache

_MOST_ENTRIES = 512
_MOST_BYTES = 32 * 1024 * 1024
#: Fewer bytes of notes than this take only a few milliseconds to fold, and so need no snapshot.
_WORTH_A_SNAPSHOT = 32 * 1024


@dataclass
class CachedHistory:
    memory: Memory = field(default_factory=Memory)
    #: The last batch that is folded in.
    head: int = 0
    #: What a process without this entry would read: the bytes of the snapshot, and of the notes since.
    snapshot_size: int = 0
    notes_size: int = 0
    #: The contents of attachments, by id.
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.snapshot_size + self.notes_size

    def catch_up(self, stored: list[str]) -> None:
        for encoded in stored:
            self.memory.extend(notes := loads(encoded))
            if notes[0]["type"] == "snapshot":
                self.snapshot_size, self.notes_size = len(encoded), 0
            else:
                self.notes_size += len(encoded)

    def snapshot_if_due(self) -> str | None:
        """One is due after a compaction, and when the notes have grown to half the size of the last one.

        All the snapshots of a conversation therefore add up to a few times its notes, however long it is.
        """
        outdated = self.size if self.memory.was_compacted else self.notes_size
        if outdated < max(_WORTH_A_SNAPSHOT, self.snapshot_size // 2):
            return None
        if (note := self.memory.snapshot()) is None:
            return None
        encoded = dumps([note])
        self.snapshot_size, self.notes_size = len(encoded), 0
        return encoded


class HistoryCache:
    def __init__(self) -> None:
        self._histories = SizedCache[CachedHistory](most_entries=_MOST_ENTRIES, most_bytes=_MOST_BYTES)
        # Apart from the histories, or a few large files would push hundreds of those out.
        self._files = SizedCache[dict[str, bytes]](most_entries=_MOST_ENTRIES, most_bytes=_MOST_BYTES)

    def take(self, uid: str) -> CachedHistory:
        """An attempt runs ahead of the ledger, so the entry is its own until it has settled."""
        cached = self._histories.take(uid) or CachedHistory()
        cached.files = self._files.take(uid) or {}
        return cached

    def keep(self, uid: str, cached: CachedHistory) -> None:
        if cached.files:
            files, cached.files = cached.memory.take_files(), {}
            self._files.put(uid, files, sum(map(len, files.values())))
        self._histories.put(uid, cached, cached.size)
