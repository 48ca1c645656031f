"""Claim locks. A lock's value is its claim's fence number, so an older claim can never take it."""

from collections.abc import Sequence
from contextlib import suppress

from flue_workers.coordination.link import RedisLink, RedisUnavailable

_ACQUIRE = """
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
_RENEW = """
for at, key in ipairs(KEYS) do
    if redis.call('GET', key) == ARGV[at + 1] then redis.call('PEXPIRE', key, ARGV[1]) end
end
"""
_RESTORE = "for at, key in ipairs(KEYS) do redis.call('SET', key, ARGV[at + 1], 'NX', 'PX', ARGV[1]) end"
_RELEASE = """
for at, key in ipairs(KEYS) do
    if redis.call('GET', key) == ARGV[at + 1] then redis.call('DEL', key) end
end
"""

#: A submission's id and a fence number.
Lock = tuple[str, int]


class ClaimLocks:
    def __init__(self, link: RedisLink, lease: float) -> None:
        self._link = link
        self._lease_ms = round(lease * 1000)

    async def acquire(self, submission_id: str, fence: int) -> bool:
        """False if this claim, or a later one, is being run. Without Redis the ledger alone decides."""
        with suppress(RedisUnavailable):
            return bool(
                await self._link.ask("EVAL", _ACQUIRE, 1, self._key(submission_id), fence, self._lease_ms)
            )
        return True

    def renew(self, locks: Sequence[Lock]) -> None:
        self._post_for_each(_RENEW, locks)

    def restore(self, locks: Sequence[Lock]) -> None:
        """Take again those that Redis has forgotten."""
        self._post_for_each(_RESTORE, locks)

    def release(self, submission_id: str, fence: int) -> None:
        self.release_many([(submission_id, fence)])

    def release_many(self, locks: Sequence[Lock]) -> None:
        self._post_for_each(_RELEASE, locks)

    async def held(self, locks: Sequence[Lock]) -> list[bool]:
        with suppress(RedisUnavailable):
            values = (
                await self._link.ask("MGET", *(self._key(submission_id) for submission_id, _ in locks))
                if locks
                else []
            )
            return [value == str(fence) for value, (_, fence) in zip(values, locks, strict=True)]
        return [False] * len(locks)

    def _post_for_each(self, script: str, locks: Sequence[Lock]) -> None:
        if locks:
            keys = [self._key(submission_id) for submission_id, _ in locks]
            self._link.post("EVAL", script, len(keys), *keys, self._lease_ms, *(fence for _, fence in locks))

    def _key(self, submission_id: str) -> str:
        return f"{self._link.prefix}claim:{submission_id}"
