"""Tells a process's attempts when they are aborted or superseded, even while they write nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flue_workers.engine import channels
from flue_workers.engine.attempt.supervision import Stop
from flue_workers.engine.periodic import Periodic
from flue_workers.engine.stores import Stores
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import fence

_CHECK_EVERY = 1.0


class ClaimWatch:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._watched: dict[Claim, Callable[[Stop], None]] = {}
        self._checks = Periodic(self._check, _CHECK_EVERY, needed=lambda: self._watched)
        self._is_subscribed = False

    @contextmanager
    def watching(self, claim: Claim, stop: Callable[[Stop], None]) -> Iterator[None]:
        if not self._is_subscribed:
            self._is_subscribed = True
            self._stores.bus.subscribe(channels.STOPS, self._on_stop)
        self._watched[claim] = stop
        self._checks.ensure()
        try:
            yield
        finally:
            self._watched.pop(claim, None)

    async def close(self) -> None:
        await self._checks.close()

    def _on_stop(self, uid: str) -> None:
        if any(claim.instance == uid for claim in self._watched):
            self._checks.wake()

    async def _check(self) -> None:
        watched = dict(self._watched)
        standing = await self._stores.read(fence.still_standing, list(watched)) if watched else {}
        for claim, stop in watched.items():
            if claim not in self._watched:
                continue
            if claim not in standing:
                stop(Stop.SUPERSEDED)
            elif standing[claim]:
                stop(Stop.ABORT)
        # Left without its lock after a flush, an attempt would be lost to the next late heartbeat.
        self._stores.locks.restore(
            [(each.submission, each.fence) for each in standing if each in self._watched]
        )
