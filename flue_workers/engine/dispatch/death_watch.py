"""Notices that another worker has died, without waiting for its lease.

A dead process closes its connections, which a silent one does not. Each worker's parent holds a subscription
in Redis, and counts the others'. A worker is dead if its subscription ends and, for a grace period, neither
comes back nor is followed by a heartbeat. Whatever is less clear than that is left to the lease. A wrong
verdict would cost an attempt but no data, since the fence stops the old attempt's writes.
"""

import logging
import time
from typing import NamedTuple

from flue_workers.coordination.link import RedisUnavailable
from flue_workers.engine import channels
from flue_workers.engine.periodic import Periodic
from flue_workers.engine.stores import Stores
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.submissions import recovery

log = logging.getLogger(__name__)

_CHECK_EVERY = 0.2
#: The backstop for an announcement that was lost.
_LIST_PEERS_EVERY = 5.0
#: However short the lease, a dropped connection gets this long to come back.
_SHORTEST_GRACE = 1.0


class _Suspicion(NamedTuple):
    #: The end of the worker's lease when its subscription ended. Any later heartbeat changes it.
    alive_until: float
    grace_ends_at: float


class DeathWatch:
    def __init__(self, stores: Stores, worker_id: str, heartbeat_interval: float) -> None:
        self._stores = stores
        self._worker_id = worker_id
        # One heartbeat falls due in the first half, and may then be late by the other.
        self._grace = max(2 * heartbeat_interval, _SHORTEST_GRACE)
        self._peers: list[str] = []
        self._connected: set[str] = set()
        self._suspects: dict[str, _Suspicion] = {}
        self._checks = Periodic(self._check, _CHECK_EVERY, needed=lambda: self._peers)
        self._listings = Periodic(self._list_peers, _LIST_PEERS_EVERY, needed=lambda: True)

    async def start(self) -> None:
        """Call it once this worker is in the ledger, where the others will look for it."""
        bus = self._stores.bus
        bus.on_reconnect.append(self._forget)
        bus.subscribe(channels.presence(self._worker_id), lambda _: None)
        bus.subscribe(channels.JOINS, lambda _: self._listings.wake())
        await bus.subscribed(channels.JOINS)
        bus.publish(channels.JOINS, "")
        self._listings.wake()

    async def close(self) -> None:
        await self._listings.close()
        await self._checks.close()

    def _forget(self) -> None:
        """What ended this worker's own subscription, such as a failover, may have ended the others' too."""
        self._connected.clear()
        self._suspects.clear()

    async def _list_peers(self) -> None:
        everyone = await self._stores.read(workers.all_workers)
        self._peers = [each.id for each in everyone if each.id != self._worker_id]
        self._checks.wake()

    async def _check(self) -> None:
        connected = await self._find_connected()
        if self._worker_id not in connected:
            self._forget()
            return
        gone, self._connected = self._connected - connected, connected
        now = time.monotonic()
        absent = [(key, each) for key, each in self._suspects.items() if key not in connected]
        self._suspects = {key: each for key, each in absent if now < each.grace_ends_at}
        for worker_id, suspicion in absent:
            if now >= suspicion.grace_ends_at:
                await self._declare_dead(worker_id, suspicion)
        for worker_id in gone:
            # The grace begins only once the ledger has taken a write, and so could take a heartbeat too.
            alive_until = await self._stores.write_statement(workers.suspect, worker_id)
            if alive_until is not None and self._worker_id in self._connected:
                self._suspects[worker_id] = _Suspicion(alive_until, time.monotonic() + self._grace)

    async def _find_connected(self) -> set[str]:
        ids = [self._worker_id, *self._peers]
        try:
            found = await self._stores.bus.have_subscribers([channels.presence(each) for each in ids])
        except RedisUnavailable:
            return set()
        return {each for each, is_connected in zip(ids, found, strict=True) if is_connected}

    async def _declare_dead(self, worker_id: str, suspicion: _Suspicion) -> None:
        """End its lease in both stores. The drive then recovers its work as it does a silent worker's."""
        stores = self._stores
        if await stores.write_statement(workers.end_lease, worker_id, suspicion.alive_until):
            log.warning("Worker %s has died: its connection closed, and its heartbeats stopped.", worker_id)
            held = await stores.read(recovery.held_by, worker_id)
            stores.locks.release_many([(claim.submission, claim.fence) for claim in held])
            stores.tasks.replace_drive()
