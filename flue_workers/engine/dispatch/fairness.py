"""Shares what the workers can take among tenants. Pure."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from flue_workers.ledger.rows import WorkerRow
from flue_workers.ledger.submissions.capacity import Capacity
from flue_workers.ledger.submissions.claims import Backlog, Load


def allot(
    backlogs: Sequence[Backlog],
    loads: Sequence[Load],
    workers: Sequence[WorkerRow],
    *,
    agent_caps: Mapping[str, int | None],
    tenant_cap: int | None,
    most: int,
) -> dict[Backlog, list[str]]:
    """The workers to give each backlog's oldest submissions to.

    Each claim goes to the tenant with the least of what is scarce, be that slots or starts. On a tie, it goes
    to the one served longest ago.
    """
    workers = [each for each in workers if any(each.takes(backlog.agent) for backlog in backlogs)]
    shares = _Shares(workers, loads, agent_caps, tenant_cap, most)
    # While an agent's slots are plentiful, a tenant with many long replies must not wait out another's burst.
    with_spare_slots = [each for each in workers if shares.capacities[each.id].has_more_slots_than_starts]
    plentiful = {agent for worker in with_spare_slots for agent in worker.agents}
    shares.share_out([each for each in backlogs if each.agent not in plentiful], held=shares.running)
    shares.share_out([each for each in backlogs if each.agent in plentiful], held=shares.starting)
    return shares.allotted


class _Shares:
    """What each worker, tenant and agent holds, counting the claims that have been allotted so far."""

    def __init__(
        self,
        workers: Sequence[WorkerRow],
        loads: Sequence[Load],
        agent_caps: Mapping[str, int | None],
        tenant_cap: int | None,
        most: int,
    ) -> None:
        self.allotted: dict[Backlog, list[str]] = defaultdict(list)
        self.capacities = {each.id: Capacity(each.slots, each.processes) for each in workers}
        #: Both by tenant.
        self.running, self.starting = Counter[str](), Counter[str]()
        self._running_by_agent, self._callbacks_by_worker = Counter[str](), Counter[str]()
        self._workers, self._agent_caps, self._tenant_cap = workers, agent_caps, tenant_cap
        self._claims_left = most
        for load in loads:
            self._count(load, load.worker_id, running=load.running, starting=load.starting)

    def share_out(self, rivals: list[Backlog], held: Counter[str]) -> None:
        waiting: dict[str, list[Backlog]] = defaultdict(list)
        for backlog in sorted(rivals, key=lambda each: each.oldest_at):
            waiting[backlog.tenant].append(backlog)
        tenants = [
            (held[tenant], own[0].served_at, sum(each.size for each in own), tenant)
            for tenant, own in waiting.items()
        ]
        heapq.heapify(tenants)
        while tenants and self._claims_left:
            _, served_at, size, tenant = heapq.heappop(tenants)
            own = waiting[tenant]
            while own and (worker_id := self._worker_for(own[0])) is None:
                own.pop(0)
            if own and worker_id and not _is_full(self.running[tenant], self._tenant_cap):
                self.allotted[own[0]].append(worker_id)
                self._count(own[0], worker_id, running=1, starting=1)
                self._claims_left -= 1
                # A tenant's own agents take turns as well.
                own.append(own.pop(0))
                heapq.heappush(tenants, (held[tenant], served_at, size, tenant))

    def _worker_for(self, backlog: Backlog) -> str | None:
        if len(self.allotted.get(backlog, ())) >= backlog.size or _is_full(
            self._running_by_agent[backlog.agent], self._agent_caps.get(backlog.agent)
        ):
            return None
        able = [
            each
            for each in self._workers
            if each.takes(backlog.agent)
            and self.capacities[each.id].is_open(may_use_spare=not self.starting[backlog.tenant])
        ]
        if backlog.kind == "callback":
            able = [each for each in able if self._callbacks_by_worker[each.id] < callback_slots(each.slots)]
        return min(able, key=lambda each: self.capacities[each.id].load).id if able else None

    def _count(self, work: Backlog | Load, worker_id: str, *, running: int, starting: int) -> None:
        if capacity := self.capacities.get(worker_id):
            capacity.add_claims(running, starting)
        self.running[work.tenant] += running
        self.starting[work.tenant] += starting
        self._running_by_agent[work.agent] += running
        if work.kind == "callback":
            self._callbacks_by_worker[worker_id] += running


def callback_slots(slots: int) -> int:
    """Callbacks leave a tenth of a worker's slots to messages, for which somebody is usually waiting."""
    return max(1, slots - math.ceil(slots / 10))


def _is_full(running: int, cap: int | None) -> bool:
    return cap is not None and running >= cap
