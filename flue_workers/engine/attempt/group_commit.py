"""Commits the starts, appends and settlements of a process's attempts in groups."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from flue_workers.conversation.settlements import Settlement
from flue_workers.engine.batcher import Batcher
from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.express.finish import SettleRequest, finish_many
from flue_workers.ledger.express.start import StartRequest, start_many
from flue_workers.ledger.stream import Append, AppendResult
from flue_workers.ledger.submissions import attempts, settling
from flue_workers.ledger.submissions.attempts import Started

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


class GroupCommit:
    """What a group leaves undone is written alone. That raises `Superseded` if the claim has ended."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._starts = self._grouping(start_many)
        self._appends = self._grouping(stream.append_many)
        self._finishes = self._grouping(finish_many)
        self._at_tick: set[Callable[[], None]] = set()
        self._timer: asyncio.TimerHandle | None = None

    async def start(self, starting: StartRequest) -> Started:
        started = await self._starts(starting) if self._stores.ledger.has_express else None
        return started or await self._stores.write_with_retry(attempts.start, *starting)

    async def append(self, append: Append) -> AppendResult:
        return await self._appends(append) or await self._stores.write_with_retry(stream.append, append)

    async def finish(self, finishing: SettleRequest) -> Settlement | Literal["more input"]:
        stores = self._stores
        # A lone statement leaves no moment for anything else to be added before its commit.
        is_express = stores.ledger.has_express and finishing.suits and not stores.before_commit
        settlement = await self._finishes(finishing) if is_express else None
        return settlement or await stores.write_with_retry(
            settling.finish, finishing.claim, finishing.settlement, finishing.tail
        )

    def at_next_tick(self, flush: Callable[[], None]) -> None:
        """All attempts flush on one tick, which is what makes the groups large."""
        if not self._at_tick:
            self._timer = asyncio.get_running_loop().call_later(
                self._stores.settings.stream_window, self._tick
            )
        self._at_tick.add(flush)

    def not_at_next_tick(self, flush: Callable[[], None]) -> None:
        """Or the tick would come early for the next attempt, and cost it a commit."""
        self._at_tick.discard(flush)
        if self._timer and not self._at_tick:
            self._timer.cancel()

    def _tick(self) -> None:
        due, self._at_tick = self._at_tick, set()
        for flush in due:
            flush()

    def _grouping(
        self, verb: Callable[[Transaction, Sequence[Item]], list[Result | None]]
    ) -> Batcher[Item, Result | None]:
        async def write(items: list[Item]) -> list[Result | None]:
            try:
                return await self._stores.write_statement(verb, items)
            except Exception as error:
                if not isinstance(error, LedgerUnavailable):
                    log.exception("A group commit failed, so each of its writes is tried alone.")
                return [None] * len(items)

        return Batcher(write)
