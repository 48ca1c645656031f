"""Tells other processes what a transaction did. It runs only after the commit, and nothing relies on it."""

from collections.abc import Sequence

from flue_workers.coordination.bus import Bus
from flue_workers.coordination.locks import ClaimLocks
from flue_workers.coordination.tasks import ATTEMPT, Tasks, worker_queue
from flue_workers.engine import channels
from flue_workers.ledger import effects
from flue_workers.ledger.effects import Effect

_LARGEST_INLINE_BATCH = 16_384
_SHORTEST_LIMIT = 0.001


class Announcer:
    def __init__(self, bus: Bus, tasks: Tasks, locks: ClaimLocks, hard_limit_grace: float) -> None:
        self._bus = bus
        self._tasks = tasks
        self._locks = locks
        self._hard_limit_grace = hard_limit_grace

    def announce(self, done: Sequence[Effect]) -> None:
        for effect in done:
            self._announce(effect)
        if effects.DriveDue() in done:
            self._tasks.ensure_drive()

    def _announce(self, effect: Effect) -> None:
        match effect:
            case effects.Appended(uid, number, chunks):
                inline = chunks is None or len(chunks) <= _LARGEST_INLINE_BATCH
                self._bus.publish(
                    channels.stream(uid), f"{number} {chunks or '[]'}" if inline else str(number)
                )
            case effects.AttemptDue():
                self._send_attempt(effect)
            case effects.StopDue(uid):
                self._bus.publish(channels.STOPS, uid)
            case effects.ClaimEnded(claim):
                self._locks.release(claim.submission, claim.fence)
            case effects.StateChanged(uid, version, state):
                self._bus.publish(channels.sockets(uid), f"state {version} {state}")
            case effects.Deleted(uids):
                for uid in uids:
                    self._bus.publish(channels.sockets(uid), channels.DELETED)
                    self._bus.publish(channels.stream(uid), channels.DELETED)
                    self._bus.publish(channels.STOPS, uid)

    def _send_attempt(self, due: effects.AttemptDue) -> None:
        soft = max(due.time_left, _SHORTEST_LIMIT)
        kwargs = {"conversation": due.path, **vars(due.claim), "tenant": due.tenant, "isolate": due.isolate}
        limits = (soft, soft + self._hard_limit_grace)
        self._tasks.send(ATTEMPT, due.claim.task_id, worker_queue(due.worker_id), kwargs, limits)
