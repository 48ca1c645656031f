"""Which workers admission may hand a claim to without waiting for a drive."""

import time

from flue_workers.definition import AgentDefinition
from flue_workers.engine.stores import Stores
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.rows import WorkerRow

_FRESH_FOR = 1.0


class Roster:
    """It may be a moment out of date, because the claim checks its worker again."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._workers: list[WorkerRow] = []
        self._stale_at = 0.0

    async def candidates(self, agent: AgentDefinition) -> list[str]:
        if agent.concurrency or self._stores.settings.tenant_concurrency:
            # Caps are exact only because the drive alone gives out capped work.
            return []
        if time.monotonic() >= self._stale_at:
            self._stale_at = time.monotonic() + _FRESH_FOR
            self._workers = await self._stores.read(workers.all_workers)
        return [worker.id for worker in self._workers if worker.takes(agent.name)]
