"""Holds an attempt's durable waits. They end in place while other work runs, and park it when none does."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import Context
from itertools import islice

from flue_workers.conversation.waits import Wait
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.stores import Stores
from flue_workers.engine.workflows.activity import Activity
from flue_workers.engine.workflows.end_order import EndOrder
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.waits import opening, waits
from flue_workers.ledger.waits.opening import WaitRequest

#: Waits that one transaction opens, so that a large `map` holds its locks only briefly.
_OPENED_AT_ONCE = 200
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.2
#: Tasks outside any step, such as those queued at a semaphore, hold off parking for this long.
_PATIENCE = 10.0
#: A replay goes through everything that is stored. So a run waits in place for a child that it has asked,
#: this long for each stored step and wait, which keeps replays to a small part of a long run's time.
_LINGER_PER_RECORD = 0.002


class Waiter:
    def __init__(
        self,
        stores: Stores,
        claim: Claim,
        log: StepLog,
        running: Callable[[], list[Activity] | None],
        park: Callable[[], None],
    ) -> None:
        """`running` gives the activity of all the attempt's user code, or None if some cannot wait."""
        self._stores = stores
        self._claim = claim
        self._log = log
        self._running = running
        self._park = park
        self._blocked: dict[str, asyncio.Event] = {}
        #: The step of each wait that this attempt has opened or is opening, by its call's id.
        self._opened: dict[str, str] = {}
        self._unopened: dict[str, WaitRequest] = {}
        #: The steps that wait for one child.
        self._asks: set[str] = set()
        self._opening = asyncio.Lock()
        self._order = EndOrder()
        self._busy = 0
        self._changed_at = time.monotonic()
        self._watch: asyncio.Task[None] | None = None

    @property
    def steps(self) -> list[str]:
        """Those that the code is waiting for."""
        return list(self._blocked)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """The attempt is not parked during the block."""
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self._changed_at = time.monotonic()

    async def wait(self, activity: Activity, requests: Sequence[WaitRequest]) -> list[Wait]:
        """Open those that the log lacks, and give all once they have been answered."""
        known = self._log.waits
        with self.busy():
            await self._open([each for each in requests if each.call.id not in known])
        for request in requests:
            wait = known.get(request.call.id)
            if wait is None or wait.answer is None:
                step = self._opened.get(request.call.id) or (wait and wait.step) or ""
                if request.child and len(requests) == 1:
                    self._asks.add(step)
                await self._block(activity, step)
        ended = [known[request.call.id] for request in requests]
        if activity.has_tasks:
            with self.busy():
                await self._order.take_turn(max((each.answered_at or 0 for each in ended), default=0))
        return ended

    def forget(self, step: str) -> None:
        self._blocked.pop(step, None)
        self._unopened = {key: each for key, each in self._unopened.items() if each.step != step}

    def close(self) -> None:
        if self._watch is not None:
            self._watch.cancel()

    async def _open(self, requests: list[WaitRequest]) -> None:
        """Tasks that get here together, as under `gather`, share their transactions."""
        if not requests:
            return
        new = [each for each in requests if each.call.id not in self._opened]
        self._opened |= {each.call.id: each.step or "" for each in new}
        self._unopened |= {each.id: each for each in new}
        async with self._opening:
            while batch := list(islice(self._unopened.values(), _OPENED_AT_ONCE)):
                terms = (tracing.traceparent(), self._stores.settings)
                await self._stores.write_with_retry(opening.open_for_steps, self._claim, batch, *terms)
                for each in batch:
                    self._unopened.pop(each.id, None)

    async def _block(self, activity: Activity, step: str) -> None:
        ended = self._blocked.setdefault(step, asyncio.Event())
        self._changed_at = time.monotonic()
        if self._watch is None or self._watch.done():
            self._watch = asyncio.create_task(self._watch_waits(), context=Context())
        with activity.waiting():
            await ended.wait()

    async def _watch_waits(self) -> None:
        pause = _FIRST_PAUSE
        while self._blocked:
            await asyncio.sleep(pause)
            pause, looked_at = min(pause * 2, _LONGEST_PAUSE), time.monotonic()
            with suppress(LedgerUnavailable):
                if await self._take_answers():
                    pause = _FIRST_PAUSE
                elif self._changed_at < looked_at and self._is_idle():
                    self._park()
                    return

    async def _take_answers(self) -> bool:
        # A step's waits are opened in parts, and it has not ended just because the first part has.
        unfinished = {each.step for each in self._unopened.values()}
        steps = [step for step in self._blocked if step not in unfinished]
        ended = await self._stores.read(waits.of_ended_steps, self._claim.submission, steps)
        for wait in ended:
            self._log.waits[wait.call.id] = wait
            if event := self._blocked.pop(wait.step or "", None):
                event.set()
        return bool(ended)

    def _is_idle(self) -> bool:
        running = self._running()
        if self._busy or not self._blocked or not running or not all(each.is_waiting for each in running):
            return False
        quiet_for = time.monotonic() - self._changed_at
        if quiet_for > _PATIENCE:
            return True
        records = len(self._log.steps) + len(self._log.waits) + len(self._blocked)
        if quiet_for < records * _LINGER_PER_RECORD and not self._asks.isdisjoint(self._blocked):
            return False
        return not any(each.has_other_tasks for each in running)
