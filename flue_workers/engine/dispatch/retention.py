"""The sweep: clears old bookkeeping and, if `retention_days` is set, deletes trees that have long been idle.

The drive starts it and does not wait for it. Redis gives out the turn and keeps the place, and losing
either only repeats work.
"""

import asyncio
import logging
import time
from contextlib import suppress

from flue_workers import background
from flue_workers.coordination.link import RedisUnavailable
from flue_workers.engine.monitoring.socket_census import SocketCensus
from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.instances import expiry
from flue_workers.ledger.submissions.usage import DAY

log = logging.getLogger(__name__)

#: One sweep looks at this many rows, and deletes this many trees, at most.
MOST_ROWS, MOST_TREES = 2000, 100
_SHORTEST_REST, _LONGEST_REST = 1.0, 3600.0
#: How long the turn of a process that died in mid-sweep lasts.
_TURN = 60


class Retention:
    def __init__(self, stores: Stores, sockets: SocketCensus) -> None:
        self._stores = stores
        self._sockets = sockets
        days = stores.settings.retention_days
        self._age = days and days * DAY
        self._rest = min(max((self._age or DAY) / 10, _SHORTEST_REST), _LONGEST_REST)
        self._turn_key = f"{stores.redis.prefix}sweep"
        self._cursor_key = f"{self._turn_key}:cursor"
        self._sweeping: asyncio.Task[None] | None = None
        self._check_after(self._rest)

    def sweep_if_due(self) -> None:
        if time.monotonic() >= self._check_at and (self._sweeping is None or self._sweeping.done()):
            self._check_after(self._rest)
            self._sweeping = asyncio.create_task(self._take_turn())

    async def sweep(self) -> bool:
        """Do one bounded batch. Returns whether there is more to do."""
        has_more = await self._stores.write(expiry.clear_bookkeeping, MOST_ROWS)
        return bool(self._age and await self._delete_idle_trees(self._age)) or has_more

    async def close(self) -> None:
        await background.stop(self._sweeping)

    def _check_after(self, seconds: float) -> None:
        self._check_at = time.monotonic() + min(seconds, _TURN)

    async def _take_turn(self) -> None:
        redis = self._stores.redis
        with suppress(RedisUnavailable, LedgerUnavailable):
            if await redis.ask("SET", self._turn_key, "", "NX", "EX", _TURN):
                rest = _SHORTEST_REST if await self.sweep() else self._rest
                await redis.ask("PEXPIRE", self._turn_key, int(rest * 1000))
                self._check_after(rest)

    async def _delete_idle_trees(self, age: float) -> bool:
        stores = self._stores
        after = await stores.redis.ask("GET", self._cursor_key) or ""
        stretch = await stores.read(expiry.walk, after, age, most_rows=MOST_ROWS, most_roots=MOST_TREES)
        # Moved on first, so that a tree that cannot be deleted does not hold up those after it.
        await stores.redis.ask("SET", self._cursor_key, stretch.cursor or "", "EX", DAY)
        for uid in stretch.idle_roots:
            tree = await stores.read(expiry.idle_tree, uid, age)
            is_unused = tree and not any((await self._sockets.of_instances(tree)).values())
            if is_unused and await stores.write(expiry.delete_if_idle, uid, age):
                log.info("Retention deleted %s, with %d instances under it.", uid, len(tree) - 1)
        return stretch.cursor is not None
