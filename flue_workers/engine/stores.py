"""The ledger and Redis as one event loop uses them: commit first, then announce."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from flue_workers.coordination.bus import Bus
from flue_workers.coordination.link import RedisLink
from flue_workers.coordination.locks import ClaimLocks
from flue_workers.coordination.tasks import Tasks
from flue_workers.engine.announcements import Announcer
from flue_workers.engine.webhooks.events import add_to_outbox
from flue_workers.engine.webhooks.sender import WebhookSender
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import Effect
from flue_workers.settings import Settings

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Verb = Callable[Concatenate[Transaction, P], T]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


class Stores:
    """Connects to nothing until it is used."""

    def __init__(self, settings: Settings, *, connections: int | None = None) -> None:
        database_url, redis_url = settings.store_urls()
        self.settings = settings
        self.ledger = open_database(
            database_url, connections=connections or settings.database_connections, lease=settings.lease
        )
        self.redis = RedisLink(redis_url, settings.redis_prefix)
        self.bus = Bus(self.redis)
        self.tasks = Tasks(self.redis)
        self.locks = ClaimLocks(self.redis, settings.lease)
        self.webhooks = WebhookSender(settings)
        #: Called inside each transaction once its verb has run, and may add to it.
        self.before_commit: list[Callable[[Transaction], None]] = []
        if settings.webhook_urls:
            self.before_commit.append(partial(add_to_outbox, settings.webhook_urls))
        #: Called with each transaction's effects once it has committed.
        self.after_commit: list[Callable[[Sequence[Effect]], None]] = [
            Announcer(self.bus, self.tasks, self.locks, settings.hard_limit_grace).announce
        ]

    async def read(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.ledger.read(lambda tx: verb(tx, *args, **kwargs))

    async def write(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._committed(*await self.ledger.write(lambda tx: self._run(tx, verb(tx, *args, **kwargs))))

    async def write_statement(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._committed(
            *await self.ledger.write_statement(lambda tx: (verb(tx, *args, **kwargs), tx.effects))
        )

    async def write_with_retry(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Write, waiting out an outage. `verb` must be safe to repeat after a commit that went unanswered."""
        pause = _FIRST_PAUSE
        while True:
            try:
                return await self.write(verb, *args, **kwargs)
            except LedgerUnavailable as error:
                if pause == _FIRST_PAUSE:
                    log.warning("Waiting for the ledger. %s", error)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def close(self) -> None:
        await self.webhooks.close()
        await self.bus.close()
        await self.tasks.flush()
        await self.redis.close()
        await self.ledger.close()

    def _run(self, tx: Transaction, result: T) -> tuple[T, list[Effect]]:
        for extend in self.before_commit:
            extend(tx)
        return result, tx.effects

    def _committed(self, result: T, effects: list[Effect]) -> T:
        for observe in self.after_commit:
            observe(effects)
        return result
