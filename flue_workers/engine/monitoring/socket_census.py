"""Counts the open sockets of every API replica.

Each process keeps one Redis hash of its own counts, which expires soon after the process dies.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from flue_workers.coordination.link import RedisLink, RedisUnavailable
from flue_workers.engine.periodic import Periodic
from flue_workers.ids import new_id

_PUBLISH_EVERY = 1.0
_LIFETIME = 15
_TOTAL = "total"


class SocketCensus:
    def __init__(self, link: RedisLink) -> None:
        self._link = link
        self._index = f"{link.prefix}socket-counts"
        self._key = f"{self._index}:{new_id('api')}"
        self._open = Counter[str]()
        self._changed: set[str] = set()
        self._publishing = Periodic(self._publish, _PUBLISH_EVERY, needed=lambda: self._open or self._changed)

    @contextmanager
    def counting(self, uid: str) -> Iterator[None]:
        """Count one socket of the instance for the length of the block."""
        self._add(uid, 1)
        try:
            yield
        finally:
            self._add(uid, -1)

    async def of_instances(self, uids: Sequence[str]) -> dict[str, int]:
        """Raises `RedisUnavailable`."""
        keys = await self._link.ask("SMEMBERS", self._index)
        replies = await asyncio.gather(*(self._link.ask("HMGET", key, _TOTAL, *uids) for key in keys))
        counts = dict.fromkeys(uids, 0)
        for key, (total, *each) in zip(keys, replies, strict=True):
            if total is None:
                self._link.post("SREM", self._index, key)
            for uid, count in zip(uids, each, strict=True):
                counts[uid] += int(count or 0)
        return counts

    async def total(self) -> int:
        return (await self.of_instances([_TOTAL]))[_TOTAL]

    async def close(self) -> None:
        await self._publishing.close()
        if self._open or self._changed:
            self._link.post("DEL", self._key)

    def _add(self, uid: str, change: int) -> None:
        self._open[uid] += change
        if not self._open[uid]:
            del self._open[uid]
        self._changed.add(uid)
        self._publishing.ensure()

    async def _publish(self) -> None:
        changed, self._changed = self._changed, set()
        try:
            self._write(changed)
            is_new = await self._renew()
            if is_new:
                # Redis may have lost the others. This is also the time to drop dead replicas from the index.
                self._write(set(self._open) - changed)
                await self.total()
        except RedisUnavailable:
            self._changed |= changed

    def _write(self, uids: set[str]) -> None:
        for uid in uids:
            if uid in self._open:
                self._link.post("HSET", self._key, uid, self._open[uid])
            else:
                self._link.post("HDEL", self._key, uid)

    async def _renew(self) -> bool:
        script = (
            "local new = redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) redis.call('SADD', KEYS[2], KEYS[1]) "
            "redis.call('EXPIRE', KEYS[1], ARGV[3]) redis.call('EXPIRE', KEYS[2], ARGV[3]) return new"
        )
        keys = (self._key, self._index)
        return bool(await self._link.ask("EVAL", script, 2, *keys, _TOTAL, self._open.total(), _LIFETIME))
