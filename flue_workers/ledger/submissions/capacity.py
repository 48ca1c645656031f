"""How much more work each worker can take.

A slot bounds what a worker holds, and most of that only waits. Starting takes CPU, so a worker is also given
only as many claims as it can start in a moment. The rest of a burst stays in the ledger, where tenants
take turns and a new worker can help.
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import func, literal_column, select

from flue_workers.ledger.cluster.workers import IS_ALIVE
from flue_workers.ledger.db.query import Query, any_row, constant
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import submissions, workers
from flue_workers.ledger.submissions.submissions import IS_RUNNING

#: Enough that a process has its next group of attempts at hand while it starts one.
STARTS_PER_PROCESS = 32
#: More, for tenants that have nothing starting, so that they need not wait for another tenant's group.
_SPARE_STARTS_PER_PROCESS = 4
#: How many more attempts in each process a conversation's last worker may have, and still be preferred.
_AFFINITY_MARGIN = 8
#: Admission compares this many workers at random, which spreads load almost as well as comparing all.
_CHOICES = 2


@dataclass
class Capacity:
    slots: int
    processes: int
    running: int = 0
    #: Those of the running whose attempts have not begun.
    starting: int = 0

    @property
    def free_slots(self) -> int:
        return self.slots - self.running

    @property
    def free_starts(self) -> int:
        return self.processes * STARTS_PER_PROCESS - self.starting

    @property
    def has_more_slots_than_starts(self) -> bool:
        return self.free_slots > max(self.free_starts, 0)

    @property
    def load(self) -> float:
        return self.running / self.slots

    def is_open(self, *, may_use_spare: bool = False) -> bool:
        spare = self.processes * _SPARE_STARTS_PER_PROCESS if may_use_spare else 0
        return self.free_slots > 0 and self.free_starts + spare > 0

    def add_claims(self, running: int = 1, starting: int = 1) -> None:
        self.running += running
        self.starting += starting


_ready = submissions.alias("ready")
_IS_READY = _ready.c.status == constant("ready")
ANY_READY = any_row(_ready.c.tenant, _IS_READY)
#: A claim is sent again until its attempt begins, so this counts those that are starting.
STARTING = func.count(submissions.c.resend_at)
_fellow = submissions.alias("fellow")
_STARTING_BESIDE = select(func.count()).where(
    _fellow.c.resend_at.is_not(None), _fellow.c.worker_id == submissions.c.worker_id
)
#: For a running submission: whether its end calls for a drive. Many starts are about to ask for one anyway.
FREES_WANTED_SLOT = ANY_READY & (
    _STARTING_BESIDE.scalar_subquery() < literal_column(str(STARTS_PER_PROCESS // 2))
)
# A worker's agents are a JSON list, and an agent's name holds no quote.
_IS_SERVED = workers.c.agents.like(constant('%"') + _ready.c.agent + constant('"%'))
_READY_FOR_WORKER = any_row(_ready.c.tenant, _IS_READY, _IS_SERVED)
_ON_WORKER = submissions.c.worker_id == workers.c.id
_WITH_NOTHING_READY = Query(
    lambda flavour: (
        select(workers.c.id, workers.c.slots, workers.c.processes)
        .add_columns(func.count(submissions.c.worker_id).label("running"), STARTING.label("starting"))
        .outerjoin_from(workers, submissions, _ON_WORKER & IS_RUNNING)
        .where(flavour.among(workers.c.id, "ids"), IS_ALIVE, ~workers.c.draining, ~_READY_FOR_WORKER)
        .group_by(workers.c.id)
    )
)


@dataclass(frozen=True)
class Shortlist:
    """The workers that admission considers for one message."""

    others: Sequence[str]
    #: It ran the conversation's last reply, so it may still have the history in memory.
    last: str | None

    @classmethod
    def of(cls, candidates: Sequence[str], last_worker: str | None) -> "Shortlist":
        others = random.sample(candidates, min(len(candidates), _CHOICES))
        return cls(others, last_worker if last_worker in candidates else None)

    @property
    def ids(self) -> list[str]:
        return [*self.others, *([self.last] if self.last else [])]


class OpenWorkers:
    """Where admission may put a claim at once: on workers for which no older work is waiting.

    Admissions that race may overfill a worker by a few claims, which then wait inside it.
    """

    def __init__(self, tx: Transaction, shortlists: Iterable[Shortlist]) -> None:
        ids = list({worker_id for each in shortlists for worker_id in each.ids})
        self._capacities = {
            row["id"]: Capacity(row["slots"], row["processes"], row["running"], row["starting"])
            for row in (tx.rows(_WITH_NOTHING_READY, ids=ids) if ids else [])
        }

    def take(self, shortlist: Shortlist) -> str | None:
        """The least busy that is open, or the last worker unless that is much busier."""
        known = self._capacities

        def load(worker_id: str) -> float:
            capacity = known[worker_id]
            margin = _AFFINITY_MARGIN * capacity.processes if worker_id == shortlist.last else 0
            return (capacity.running - margin) / capacity.slots

        able = [each for each in shortlist.ids if each in known and known[each].is_open()]
        if (chosen := min(able, key=load, default=None)) is not None:
            known[chosen].add_claims()
        return chosen
