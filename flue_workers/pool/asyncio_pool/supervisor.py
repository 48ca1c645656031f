"""Keeps the children alive and gives them jobs. Every job that it is given ends exactly once.

All of it runs on one event loop, in the parent's supervisor thread.
"""

import asyncio
import logging
import socket
import time
from collections import deque
from typing import Protocol

from flue_workers.pool.asyncio_pool import placement, watchdog
from flue_workers.pool.asyncio_pool.child_handle import ChildHandle
from flue_workers.pool.asyncio_pool.config import PoolConfig
from flue_workers.pool.asyncio_pool.job import Failure, Job, Lane
from flue_workers.pool.asyncio_pool.messages import (
    Command,
    Declined,
    Message,
    Notice,
    Raised,
    Returned,
    Run,
    Started,
)
from flue_workers.pool.asyncio_pool.zygote import Zygote

log = logging.getLogger(__name__)

HANDOVER_SECONDS = 2  # After the grace period, for jobs to record that they are leaving.
RESPAWN_PAUSE = 1
THAW_SECONDS = 1
MEMORY_CHECK_SECONDS = 1
#: A child may always grow to this multiple of its first size, or a large app's would never stay.
LEAST_GROWTH = 1.5
#: The lanes that run user code. Their children start alike.
USER_LANES = {Lane.WORK, Lane.QUARANTINE}


class Listener(Protocol):
    def children_started(self, *, succeeded: bool) -> None:
        """Called once: when the first children are all ready, or when one of them could not start."""

    def failing_lanes_changed(self, lanes: frozenset[Lane]) -> None:
        """These are now the lanes whose new children cannot start."""

    def job_started(self, job: Job, pid: int) -> None: ...

    def job_returned(self, job: Job, returned: Returned) -> None: ...

    def job_failed(self, job: Job, failure: Failure, raised: Raised | None = None) -> None: ...


class Supervisor:
    def __init__(
        self, zygote: Zygote, processes: int, config: PoolConfig, listener: Listener, max_memory: int | None
    ) -> None:
        self._max_memory = max_memory
        self.children: list[ChildHandle] = []
        self._zygote = zygote
        self._config = config
        self._listener = listener
        self._wanted = {Lane.WORK: processes, Lane.CONTROL: 1}
        self._waiting: dict[Lane, deque[Job]] = {lane: deque() for lane in Lane}
        self._closed_lanes: set[Lane] = set()
        self._failing_lanes: frozenset[Lane] = frozenset()
        self._is_starting = True
        self._tasks = asyncio.TaskGroup()
        self._stopped = asyncio.Event()

    async def run(self) -> None:
        """Supervise until `stop` or `kill` has taken effect. Raises if the pool broke instead."""
        async with self._tasks:
            listening = self._tasks.create_task(self._zygote.listen())
            listening.add_done_callback(lambda _: self.kill())
            watching = self._tasks.create_task(watchdog.watch(self.children, self._config, self._on_tick))
            if self._config.attached_child:
                self._spawn(Lane.WORK, self._config.attached_child)
            self._reconcile()
            await self._stopped.wait()
            zygote_died = not listening.cancel()
            watching.cancel()
        if zygote_died:
            raise ChildProcessError("The pool's zygote process died.")

    def submit(self, job: Job) -> None:
        waiting = self._waiting[job.lane]
        placed = (each for child in self._in_service(job.lane) for each in child.unstarted.values())
        ahead = {each.tenant for each in (*waiting, *placed)}
        job.is_express = bool(ahead) and job.tenant not in ahead
        (waiting.appendleft if job.is_express else waiting.append)(job)
        self._reconcile()

    def drain(self) -> None:
        """Start no more user code, and ask what is running to leave. Control jobs still run."""
        self._close_lanes(*USER_LANES)

    def stop(self) -> None:
        self._close_lanes(*Lane)

    def kill(self) -> None:
        for child in self.children:
            child.kill()
        self.stop()

    def _close_lanes(self, *lanes: Lane) -> None:
        self._closed_lanes.update(lanes)
        for child in self.children:
            if child.lane in lanes:
                child.retire(self._config.shutdown_grace + HANDOVER_SECONDS)
        self._reconcile()

    def _reconcile(self) -> None:
        """After any change: stop idle children, start missing ones, and place the jobs that wait."""
        for child in self.children:
            if not child.jobs and (child.retired or child.lane is Lane.QUARANTINE):
                child.stop()
        for lane, waiting in self._waiting.items():
            if lane in self._closed_lanes:
                while waiting:
                    self._listener.job_failed(waiting.popleft(), Failure.BYSTANDER)
                continue
            if lane in self._wanted:
                self._resize(lane)
            while waiting and (chosen := self._choose_child(waiting[0])):
                self._place(waiting.popleft(), chosen)
        if not self.children and len(self._closed_lanes) == len(Lane):
            self._stopped.set()

    def _resize(self, lane: Lane) -> None:
        """A blocked child may yet recover, so it keeps its jobs, and a spare takes new ones meanwhile."""
        children, wanted = self._in_service(lane), self._wanted[lane]
        spares = min(sum(child.is_blocked for child in children), self._config.max_retired)
        # No job comes while children cannot start, so a spare finds out when they can again.
        if self._failing_lanes & _lanes_like(lane):
            spares = max(spares, 1)
        surplus = len(children) - wanted - spares
        for _ in range(-surplus):
            self._spawn(lane)
        if surplus > 0:
            for child in [child for child in children if not child.jobs][-surplus:]:
                child.stop()

    def _on_tick(self, heard_until: float) -> None:
        for lane in self._wanted:
            children = self._in_service(lane)
            if children and all(
                not each.ready and each.silent_seconds >= self._config.blocked_limit for each in children
            ):
                self._set_failing_lanes(self._failing_lanes | {lane})
        self._take_back_unstarted(heard_until)

    def _set_failing_lanes(self, lanes: frozenset[Lane]) -> None:
        if lanes == self._failing_lanes or self._is_starting:
            return
        if not self._failing_lanes:
            log.error("New pool processes cannot start, so this worker takes no work until they can")
        elif not lanes:
            log.info("Pool processes start again, so this worker takes work")
        self._failing_lanes = lanes
        self._listener.failing_lanes_changed(lanes)

    def _take_back_unstarted(self, heard_until: float) -> None:
        """A job must not wait behind a loop that blocked just as it was sent."""
        for child in self.children:
            for job in reversed(list(child.unstarted.values())):
                if job.start_by < heard_until:
                    self._take_back(job, child)
        self._reconcile()

    def _take_back(self, job: Job, child: ChildHandle) -> None:
        job.start_timeout *= 2  # Otherwise slow children could pass it round for ever.
        self._waiting[job.lane].appendleft(self._take(job.id, child))

    def _in_service(self, lane: Lane) -> list[ChildHandle]:
        return [child for child in self.children if child.lane is lane and child.in_service]

    def _choose_child(self, job: Job) -> ChildHandle | None:
        children = self._in_service(job.lane)
        match job.lane:
            case Lane.WORK:
                return placement.least_loaded(
                    children, self._config.slots, job.affinity_key, is_express=job.is_express
                )
            case Lane.CONTROL:
                return placement.least_loaded(children, float("inf"))
            case Lane.QUARANTINE if len(children) < self._config.max_quarantined:
                return self._spawn(job.lane)
            case Lane.QUARANTINE:
                return placement.any_responsive(children)

    def _place(self, job: Job, child: ChildHandle) -> None:
        for other in self.children:
            other.recent_keys.pop(job.affinity_key or "", None)
        child.add(job)
        soft_deadline = time.monotonic() + job.soft_limit if job.soft_limit else None
        may_be_slow = child.attached or not child.ready
        job.start_by = float("inf") if may_be_slow else time.monotonic() + job.start_timeout
        child.ask(Run(job.id, job.task, job.request, soft_deadline, job.start_by, job.is_express))
        if job.hard_limit:
            self._set_hard_timer(job, child, job.hard_limit)

    def _take(self, job_id: str, child: ChildHandle) -> Job:
        job = child.jobs.pop(job_id)
        child.unstarted.pop(job_id, None)
        if job.hard_timer:
            job.hard_timer.cancel()
        return job

    def _set_hard_timer(self, job: Job, child: ChildHandle, seconds: float) -> None:
        due = time.monotonic() + seconds
        job.hard_timer = asyncio.get_running_loop().call_later(seconds, self._on_hard_limit, job, child, due)

    def _on_hard_limit(self, job: Job, child: ChildHandle, due: float) -> None:
        if time.monotonic() - due > THAW_SECONDS:
            # The whole worker was frozen, so the soft limit has not had its turn yet.
            self._set_hard_timer(job, child, THAW_SECONDS)
            return
        self._listener.job_failed(self._take(job.id, child), Failure.TIMED_OUT)
        child.overdue = True
        child.ask(Command.PING)
        self._retire_for_unstoppable_code(child)
        self._reconcile()

    def _retire_for_unstoppable_code(self, child: ChildHandle) -> None:
        if child.attached:
            return
        child.has_unstoppable_code = True
        if not child.in_service:
            return
        log.warning("Replacing pool process %d: it runs code that cannot be stopped", child.pid)
        child.retire(self._config.shutdown_grace + HANDOVER_SECONDS)
        lingering = [other for other in self.children if other.has_unstoppable_code and not other.killed]
        if len(lingering) > max(self._config.max_retired, self._wanted[Lane.WORK]):
            oldest = min(lingering, key=lambda other: other.seconds_left)
            log.warning("Killing pool process %d: too many retired processes are still running", oldest.pid)
            oldest.kill()

    def _retire_if_too_large(self, child: ChildHandle) -> None:
        """As in Celery's own pool, this is asked after a job, so that one large job alone is not cut off."""
        now = time.monotonic()
        if (
            not (self._max_memory and child.in_service)
            or now < child.memory_checked_at + MEMORY_CHECK_SECONDS
        ):
            return
        child.memory_checked_at = now
        if (size := child.memory()) > max(self._max_memory, child.memory_at_start * LEAST_GROWTH):
            log.warning("Replacing pool process %d: it has grown to %d MiB", child.pid, size // 2**20)
            child.retire(self._config.shutdown_grace + HANDOVER_SECONDS)

    def _on_message(self, child: ChildHandle, message: Message) -> None:
        # A job that passed its hard limit is no longer in `child.jobs`, so its late result is dropped.
        match message:
            case Notice.READY:
                child.ready, child.memory_at_start = True, child.memory()
                self._set_failing_lanes(self._failing_lanes - _lanes_like(child.lane))
                if all(each.ready for each in self.children):
                    self._end_start_up(succeeded=True)
            case Notice.RETIRE:
                self._retire_for_unstoppable_code(child)
            case Started(job_id) if job_id in child.unstarted:
                self._listener.job_started(child.unstarted.pop(job_id), child.pid)
            case Declined(job_id, start_by) if (job := child.jobs.get(job_id)) and job.start_by == start_by:
                self._take_back(job, child)
            case Returned(job_id) if job_id in child.jobs:
                self._listener.job_returned(self._take(job_id, child), message)
                self._retire_if_too_large(child)
            case Raised(job_id) if job_id in child.jobs:
                self._listener.job_failed(self._take(job_id, child), Failure.RAISED, message)
        self._reconcile()

    def _end_start_up(self, *, succeeded: bool) -> None:
        if self._is_starting:
            self._is_starting = False
            self._listener.children_started(succeeded=succeeded)

    def _spawn(self, lane: Lane, attached: socket.socket | None = None) -> ChildHandle:
        child = ChildHandle(lane, attached)
        self.children.append(child)
        self._tasks.create_task(self._run_child(child))
        return child

    async def _run_child(self, child: ChildHandle) -> None:
        code = await child.run(self._zygote, self._on_message)
        failure = child.failure_of_its_jobs()
        if failure is not Failure.BYSTANDER and not child.stopping:
            log.error("Pool process %d ended with code %s; jobs in it: %d", child.pid, code, len(child.jobs))
        if not child.ready and not child.retired:
            self._set_failing_lanes(self._failing_lanes | {child.lane})
            self._end_start_up(succeeded=False)
            # It keeps its place for a moment, or a child that cannot start would be forked in a tight loop.
            await asyncio.sleep(RESPAWN_PAUSE)
        self.children.remove(child)
        for job_id in reversed(list(child.unstarted)):
            self._waiting[child.lane].appendleft(self._take(job_id, child))
        for job_id in list(child.jobs):
            self._listener.job_failed(self._take(job_id, child), failure)
        self._reconcile()


def _lanes_like(lane: Lane) -> set[Lane]:
    """The lanes whose children start in the same way."""
    return set(USER_LANES) if lane in USER_LANES else {lane}
