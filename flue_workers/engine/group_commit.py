"""Commits the appends of all of a process's attempts together."""

import asyncio
import logging
from collections.abc import Callable
from contextvars import Context

from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger import stream
from flue_workers.ledger.stream import Append, AppendResult

log = logging.getLogger(__name__)


class GroupCommit:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._waiting: list[tuple[Append, asyncio.Future[AppendResult | None]]] = []
        self._writing: asyncio.Task[None] | None = None
        self._at_tick: set[Callable[[], None]] = set()

    async def write(self, append: Append) -> AppendResult:
        """Commit with the next group, or alone if that fails. Raises `Superseded` if the claim has ended."""
        result: asyncio.Future[AppendResult | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((append, result))
        self._writing = self._writing or asyncio.create_task(self._write_groups(), context=Context())
        return await result or await self._stores.persist(stream.append, append)

    def at_next_tick(self, flush: Callable[[], None]) -> None:
        """All attempts flush on one tick, which is what makes the groups large."""
        if not self._at_tick:
            asyncio.get_running_loop().call_later(self._stores.settings.stream_window, self._tick)
        self._at_tick.add(flush)

    def _tick(self) -> None:
        due, self._at_tick = self._at_tick, set()
        for flush in due:
            flush()

    async def _write_groups(self) -> None:
        try:
            while self._waiting:
                group, self._waiting = self._waiting, []
                results = await self._write_group([append for append, _ in group])
                for (_, result), written in zip(group, results, strict=True):
                    if not result.done():
                        result.set_result(written)
        finally:
            self._writing = None

    async def _write_group(self, appends: list[Append]) -> list[AppendResult | None]:
        try:
            return await self._stores.write_statement(stream.append_many, appends)
        except Exception as error:
            if not isinstance(error, LedgerUnavailable):
                log.exception("A group commit failed, so each of its appends is tried alone.")
            return [None] * len(appends)
