"""A rate limit that the whole cluster shares."""

import asyncio

from flue_workers.coordination.link import RedisLink, RedisUnavailable

# The key holds the time of the next free turn, on Redis's clock. A caller takes it only once it has come.
_TAKE_TURN = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local free_at = tonumber(redis.call('GET', KEYS[1]) or 0)
local gap, burst = tonumber(ARGV[1]), tonumber(ARGV[2])
if free_at - burst > now then return math.ceil(free_at - burst - now) end
free_at = math.max(free_at, now) + gap
redis.call('SET', KEYS[1], string.format('%.3f', free_at), 'PX', math.ceil(free_at - now) + 1)
return 0
"""
_BURST_MS = 1000


class RateLimit:
    """Spaces requests evenly, allowing a burst of one second's worth."""

    def __init__(self, link: RedisLink, name: str, per_minute: float) -> None:
        self._link = link
        self._key = f"{link.prefix}rate:{name}"
        self._gap_ms = 60_000 / per_minute
        # Waiters in one process ask one at a time, so they go in order and do not stampede.
        self._line = asyncio.Lock()

    async def wait_for_turn(self) -> None:
        burst_ms = max(0, _BURST_MS - self._gap_ms)
        async with self._line:
            try:
                while wait_ms := await self._link.ask(
                    "EVAL", _TAKE_TURN, 1, self._key, self._gap_ms, burst_ms
                ):
                    await asyncio.sleep(wait_ms / 1000)
            except RedisUnavailable:
                # Each process then keeps to the rate by itself.
                await asyncio.sleep(self._gap_ms / 1000)
