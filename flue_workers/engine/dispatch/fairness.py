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
    capacities = {each.id: Capacity(each.slots, each.processes) for each in workers}
    running, starting, by_agent, callbacks = (Counter[str]() for _ in range(4))
    for load in loads:
        if capacity := capacities.get(load.worker_id):
            capacity.running += load.running
            capacity.starting += load.starting
        running[load.tenant] += load.running
        starting[load.tenant] += load.starting
        by_agent[load.agent] += load.running
        callbacks[load.worker_id] += load.running if load.kind == "callback" else 0
    allotted: dict[Backlog, list[str]] = defaultdict(list)

    def place(backlog: Backlog) -> str | None:
        if len(allotted.get(backlog, ())) >= backlog.size or _is_full(
            by_agent[backlog.agent], agent_caps.get(backlog.agent)
        ):
            return None
        able = [
            each
            for each in workers
            if each.takes(backlog.agent)
            and capacities[each.id].is_open(may_use_spare=not starting[backlog.tenant])
        ]
        if backlog.kind == "callback":
            able = [each for each in able if callbacks[each.id] < callback_slots(each.slots)]
        return min(able, key=lambda each: capacities[each.id].load).id if able else None

    def share_out(rivals: list[Backlog], held: Counter[str]) -> None:
        nonlocal most
        waiting: dict[str, list[Backlog]] = defaultdict(list)
        for backlog in sorted(rivals, key=lambda each: each.oldest_at):
            waiting[backlog.tenant].append(backlog)
        tenants = [
            (held[tenant], own[0].served_at, sum(each.size for each in own), tenant)
            for tenant, own in waiting.items()
        ]
        heapq.heapify(tenants)
        while tenants and most:
            _, served_at, size, tenant = heapq.heappop(tenants)
            own = waiting[tenant]
            while own and (worker_id := place(own[0])) is None:
                own.pop(0)
            if own and worker_id and not _is_full(running[tenant], tenant_cap):
                allotted[own[0]].append(worker_id)
                capacities[worker_id].add_claim()
                running[tenant] += 1
                starting[tenant] += 1
                by_agent[own[0].agent] += 1
                callbacks[worker_id] += own[0].kind == "callback"
                most -= 1
                # A tenant's own agents take turns as well.
                own.append(own.pop(0))
                heapq.heappush(tenants, (held[tenant], served_at, size, tenant))

    # While an agent's slots are plentiful, a tenant with many long replies must not wait out another's burst.
    with_spare_slots = [each for each in workers if capacities[each.id].has_more_slots_than_starts]
    plentiful = {agent for worker in with_spare_slots for agent in worker.agents}
    share_out([each for each in backlogs if each.agent not in plentiful], held=running)
    share_out([each for each in backlogs if each.agent in plentiful], held=starting)
    return allotted


def callback_slots(slots: int) -> int:
    """Callbacks leave a tenth of a worker's slots to messages, for which somebody is usually waiting."""
    return max(1, slots - math.ceil(slots / 10))


def _is_full(running: int, cap: int | None) -> bool:
    return cap is not None and running >= cap
