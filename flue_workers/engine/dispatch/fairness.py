"""Shares free slots among tenants. Pure."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from flue_workers.ledger.rows import WorkerRow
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

    Each slot goes to the tenant with the least running; on a tie, to the one served longest ago.
    """
    by_worker, by_tenant, by_agent, callbacks = (Counter[str]() for _ in range(4))
    for load in loads:
        by_worker[load.worker_id] += load.running
        by_tenant[load.tenant] += load.running
        by_agent[load.agent] += load.running
        callbacks[load.worker_id] += load.running if load.kind == "callback" else 0
    allotted: dict[Backlog, list[str]] = defaultdict(list)

    def place(backlog: Backlog) -> str | None:
        if len(allotted.get(backlog, ())) >= backlog.size or _is_full(
            by_agent[backlog.agent], agent_caps.get(backlog.agent)
        ):
            return None
        free = [each for each in workers if each.takes(backlog.agent) and by_worker[each.id] < each.slots]
        if backlog.kind == "callback":
            free = [each for each in free if callbacks[each.id] < callback_slots(each.slots)]
        return min(free, key=lambda each: by_worker[each.id] / each.slots).id if free else None

    waiting: dict[str, list[Backlog]] = defaultdict(list)
    for backlog in sorted(backlogs, key=lambda each: each.oldest_at):
        waiting[backlog.tenant].append(backlog)
    tenants = [
        (by_tenant[tenant], own[0].served_at, sum(each.size for each in own), tenant)
        for tenant, own in waiting.items()
    ]
    heapq.heapify(tenants)
    while tenants and most:
        running, served_at, size, tenant = heapq.heappop(tenants)
        own = waiting[tenant]
        while own and (worker_id := place(own[0])) is None:
            own.pop(0)
        if own and worker_id and not _is_full(running, tenant_cap):
            allotted[own[0]].append(worker_id)
            by_worker[worker_id] += 1
            by_agent[own[0].agent] += 1
            callbacks[worker_id] += own[0].kind == "callback"
            most -= 1
            # A tenant's own agents take turns as well.
            own.append(own.pop(0))
            heapq.heappush(tenants, (running + 1, served_at, size, tenant))
    return allotted


def callback_slots(slots: int) -> int:
    """Callbacks leave a tenth of a worker's slots to messages, for which somebody is usually waiting."""
    return max(1, slots - math.ceil(slots / 10))


def _is_full(running: int, cap: int | None) -> bool:
    return cap is not None and running >= cap
