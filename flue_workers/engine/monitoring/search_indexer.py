"""Keeps the search index up to date, away from the path of a message.

In the background it indexes conversations that have gone quiet, so that a busy one is not read again after
every message. A search first indexes whatever is left, and so finds what was said a moment ago.
"""

import asyncio
import time
from contextlib import suppress

from flue_workers import background
from flue_workers.coordination.link import RedisUnavailable
from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger import search

#: Seconds without activity after which a conversation is indexed in the background.
QUIET_FOR = 60
_INSTANCES_AT_ONCE = 100
_IDLE_PAUSE = 30
#: A search waits this long for the index, and then makes do with what there is.
_CATCH_UP_SECONDS = 2.0
#: In the background, a turn works for a part of its length and leaves the rest to the drive.
_TURN, _WORK_SECONDS = 2, 0.5


class SearchIndexer:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._task: asyncio.Task[None] | None = None
        self._check_at = time.monotonic() + _IDLE_PAUSE

    def index_if_due(self) -> None:
        if time.monotonic() >= self._check_at and (self._task is None or self._task.done()):
            self._check_at = time.monotonic() + _IDLE_PAUSE
            self._task = asyncio.create_task(self._take_turn())

    async def catch_up(self, tenant: str | None) -> bool:
        """Returns whether everything that was said in `tenant` before the call is now indexed."""
        return await self._index(tenant, quiet_for=0, seconds=_CATCH_UP_SECONDS)

    async def close(self) -> None:
        await background.stop(self._task)

    async def _take_turn(self) -> None:
        redis = self._stores.redis
        with suppress(RedisUnavailable, LedgerUnavailable):
            has_turn = await redis.ask("SET", f"{redis.prefix}search", "", "NX", "EX", _TURN)
            if has_turn and not await self._index(None, quiet_for=QUIET_FOR, seconds=_WORK_SECONDS):
                self._check_at = time.monotonic() + _TURN

    async def _index(self, tenant: str | None, *, quiet_for: float, seconds: float) -> bool:
        stores, give_up_at = self._stores, time.monotonic() + seconds
        while stale := await stores.read(search.stale, tenant, quiet_for, _INSTANCES_AT_ONCE):
            reindexed = []
            for each in stale:
                reindexed.append(await stores.read(search.read_words, each))
                if time.monotonic() > give_up_at:
                    break
            stored = await stores.write(search.store, reindexed)
            if stored == len(stale) < _INSTANCES_AT_ONCE:
                break
            if not stored or time.monotonic() > give_up_at:
                return False
        return True
