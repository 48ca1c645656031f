"""Commits the starts, appends, steps, charges and settlements of a process's attempts in batches."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic

from flue_workers.engine.batcher import Batcher, or_each_alone
from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger import stream
from flue_workers.ledger.submissions import attempts, budgets, fence, settling, steps
from flue_workers.ledger.submissions.fence import BatchVerb, Request, Result


class _FencedWrites(Generic[Request, Result]):
    """What a batch leaves undone is written alone. That raises `Superseded` if the claim has ended."""

    def __init__(
        self, stores: Stores, verb: BatchVerb[Request, Result], *, is_one_statement: bool = False
    ) -> None:
        self._stores = stores
        self._verb = verb
        write = stores.write_statement if is_one_statement else stores.write
        self._batcher = Batcher[Request, Result | None](
            partial(or_each_alone, lambda requests: write(verb, requests))
        )

    async def __call__(self, request: Request) -> Result:
        with suppress(LedgerUnavailable):
            if (result := await self._batcher(request)) is not None:
                return result
        return await self._stores.write_with_retry(fence.alone, self._verb, request)


class GroupCommit:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self.start = _FencedWrites(stores, attempts.start_many)
        self.append = _FencedWrites(stores, stream.append_many, is_one_statement=True)
        self.save_step = _FencedWrites(stores, steps.save_many, is_one_statement=True)
        self.charge = _FencedWrites(stores, budgets.charge_many)
        self.settle = _FencedWrites(stores, settling.finish_many)
        self._at_tick: set[Callable[[], None]] = set()
        self._timer: asyncio.TimerHandle | None = None

    def at_next_tick(self, flush: Callable[[], None]) -> None:
        """All attempts flush on one tick, which is what makes the batches large."""
        if not self._at_tick:
            self._timer = asyncio.get_running_loop().call_later(
                self._stores.settings.stream_window, self._tick
            )
        self._at_tick.add(flush)

    def not_at_next_tick(self, flush: Callable[[], None]) -> None:
        """Stop the timer if nobody else waits for it. It would fire early for the next attempt to ask."""
        self._at_tick.discard(flush)
        if self._timer and not self._at_tick:
            self._timer.cancel()

    def _tick(self) -> None:
        due, self._at_tick = self._at_tick, set()
        for flush in due:
            flush()
