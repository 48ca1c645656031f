"""A cache that is bounded in entries and in bytes, and that drops the least recently stored first."""

from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")


class SizedCache(Generic[T]):
    def __init__(self, *, most_entries: int, most_bytes: int) -> None:
        self._most_entries = most_entries
        self._most_bytes = most_bytes
        self._kept: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._size = 0

    def take(self, key: str) -> T | None:
        if key not in self._kept:
            return None
        value, size = self._kept.pop(key)
        self._size -= size
        return value

    def put(self, key: str, value: T, size: int) -> None:
        """A value that would fill more than half of the cache is left out, so that it cannot empty it."""
        self.take(key)
        if size <= self._most_bytes // 2:
            self._kept[key] = value, size
            self._size += size
        while len(self._kept) > self._most_entries or self._size > self._most_bytes:
            self.take(next(iter(self._kept)))
