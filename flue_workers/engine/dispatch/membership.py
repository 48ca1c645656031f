"""A worker's standing in the cluster. It runs in the parent process, where no user code can stall it."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from flue_workers.coordination import health
from flue_workers.coordination.link import RedisUnavailable
from flue_workers.coordination.tasks import worker_queue
from flue_workers.engine.dispatch.death_watch import DeathWatch
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger import migrations
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import recovery, settling
from flue_workers.ledger.submissions.recovery import Cause

log = logging.getLogger(__name__)

#: Two of their intervals are the death watch's grace period.
_HEARTBEATS_PER_LEASE = 6
_RENEWALS_PER_LEASE = 3
_BROKER_CHECK_EVERY = 1.0
_DIAGNOSE_EVERY = 5.0
#: How long other workers must reach the ledger, while this one cannot, before it gives its work up.
#: It is longer than a worker takes to replace its connections after an outage that hit them all.
_CUT_OFF_AFTER = 8.0


class Membership:
    """Every public method but `run` may be called from any thread."""

    def __init__(
        self, runtime: Runtime, *, worker_id: str, name: str, processes: int, agents: list[str]
    ) -> None:
        self._runtime = runtime
        self._worker_id = worker_id
        self._name = name
        self._processes = processes
        self._slots = processes * runtime.settings.slots
        self._agents = agents
        self._interval = runtime.settings.lease / _HEARTBEATS_PER_LEASE
        self._renewal_interval = runtime.settings.lease / _RENEWALS_PER_LEASE
        self._death_watch = DeathWatch(runtime, worker_id, self._interval)
        self._loop = asyncio.get_running_loop()
        self._reports: deque[Callable[[Transaction], object]] = deque()
        self._reported = asyncio.Event()
        self._heartbeat_now = asyncio.Event()
        self._left = asyncio.Event()
        self._is_draining = False
        self._has_broker = True
        self._can_start = True
        self._heartbeat_at = time.monotonic()
        self._left_behind_at: float | None = None
        #: In Redis for as long as any worker's heartbeats reach the ledger.
        self._any_heartbeat_key = f"{runtime.redis.prefix}heartbeat"

    def report(self, claim: Claim, cause: Cause) -> None:
        """An attempt ended without saying how."""
        self._tell_ledger(lambda tx: recovery.release(tx, claim, cause))

    def revoke(self, claim: Claim) -> None:
        self._tell_ledger(lambda tx: settling.abort_submission(tx, claim.instance, claim.submission))

    def drain(self) -> None:
        self._is_draining = True
        self._signal(self._heartbeat_now)

    def set_can_start(self, can_start: bool) -> None:
        """A worker whose processes cannot start takes no work until they can."""
        self._can_start = can_start
        self._signal(self._heartbeat_now)

    def leave(self) -> None:
        self._signal(self._left)

    async def run(self, held: Callable[[], list[Claim]]) -> None:
        # Other workers may have seen the connection close, and then wait for a heartbeat.
        self._runtime.bus.on_reconnect.append(self._heartbeat_now.set)
        duties = [
            asyncio.create_task(self._left.wait()),
            asyncio.create_task(self._heartbeat()),
            asyncio.create_task(self._renew_locks(held)),
            asyncio.create_task(self._watch_broker()),
            asyncio.create_task(self._diagnose_broker()),
            asyncio.create_task(self._send_reports()),
        ]
        done, _ = await asyncio.wait(duties, return_when=asyncio.FIRST_COMPLETED)
        for duty in duties:
            duty.cancel()
        await asyncio.wait(duties)
        await self._death_watch.close()
        done.pop().result()
        with suppress(LedgerUnavailable):
            await self._sign_off()

    def _tell_ledger(self, verb: Callable[[Transaction], object]) -> None:
        self._reports.append(verb)
        self._signal(self._reported)

    def _signal(self, event: asyncio.Event) -> None:
        with suppress(RuntimeError):  # The loop has already closed.
            self._loop.call_soon_threadsafe(event.set)

    async def _heartbeat(self) -> None:
        is_known = False
        while True:
            try:
                if not is_known:
                    await migrations.migrate(self._runtime.ledger)
                await self._heartbeat_once()
                if not is_known:
                    log.info("Worker %s is ready, with %d slots.", self._name, self._slots)
                    self._runtime.tasks.ensure_drive()
                    await self._death_watch.start()
                is_known = True
            except LedgerUnavailable as error:
                log.warning("The heartbeat cannot reach the ledger. %s", error)
            timer = self._loop.call_later(self._interval, self._heartbeat_now.set)
            await self._heartbeat_now.wait()
            timer.cancel()
            self._heartbeat_now.clear()

    async def _heartbeat_once(self) -> None:
        await self._runtime.write_statement(
            workers.heartbeat,
            self._worker_id,
            name=self._name,
            slots=self._slots,
            processes=self._processes,
            agents=self._agents,
            # Claims sent to a worker that cannot hear or run them would wait there until their deadlines.
            draining=self._is_draining or not (self._has_broker and self._can_start),
            lease=self._runtime.settings.lease,
        )
        self._heartbeat_at, self._left_behind_at = time.monotonic(), None
        self._runtime.redis.post("SET", self._any_heartbeat_key, "", "PX", round(self._interval * 4000))

    async def _renew_locks(self, held: Callable[[], list[Claim]]) -> None:
        while True:
            if not await self._is_cut_off():
                self._runtime.locks.renew([(claim.submission, claim.fence) for claim in held()])
            await asyncio.sleep(self._renewal_interval)

    async def _is_cut_off(self) -> bool:
        """Locks keep a worker's claims through an outage of the ledger, unless it alone is affected."""
        now = time.monotonic()
        if now < self._heartbeat_at + self._runtime.settings.lease:
            return False
        with suppress(RedisUnavailable):
            if await self._runtime.redis.ask("GET", self._any_heartbeat_key) is None:
                self._left_behind_at = None
            elif self._left_behind_at is None:
                self._left_behind_at = now
        return self._left_behind_at is not None and now > self._left_behind_at + _CUT_OFF_AFTER

    async def _watch_broker(self) -> None:
        while True:
            if await health.takes_messages(self._runtime.redis) != self._has_broker:
                self._has_broker = not self._has_broker
                self._heartbeat_now.set()
            await asyncio.sleep(_BROKER_CHECK_EVERY)

    async def _diagnose_broker(self) -> None:
        """The check logs what Redis refuses. Celery's consumer would only say that it is reconnecting."""
        while True:
            await asyncio.sleep(_DIAGNOSE_EVERY)
            with suppress(RedisUnavailable):
                await health.check(self._runtime.redis)

    async def _send_reports(self) -> None:
        while True:
            await self._reported.wait()
            self._reported.clear()
            while self._reports:
                await self._runtime.write_with_retry(self._reports[0])
                self._reports.popleft()

    async def _sign_off(self) -> None:
        """Hand back whatever is left, so that nobody waits for this worker's lease to lapse."""
        self._is_draining = True
        await self._heartbeat_once()
        while self._reports:
            await self._runtime.write(self._reports.popleft())
        for claim in await self._runtime.read(recovery.held_by, self._worker_id):
            await self._runtime.write(recovery.release, claim, "handed_over")
        await self._runtime.write(workers.remove, self._worker_id)
        self._runtime.tasks.drop_queue(worker_queue(self._worker_id))
