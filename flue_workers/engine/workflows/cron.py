"""Starts the runs of workflows that declare a cron. Every drive tries, and the ledger lets one through."""

import logging
import time
from datetime import UTC, datetime

from flue_workers.access import DEFAULT_TENANT
from flue_workers.address import Address
from flue_workers.app import App
from flue_workers.conversation.inputs import Message
from flue_workers.definition import AgentDefinition
from flue_workers.engine.stores import Stores
from flue_workers.errors import Refusal
from flue_workers.ledger.cluster import crons
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.submissions import admission
from flue_workers.schedule_spec import ScheduleSpec

log = logging.getLogger(__name__)

#: Longer than this, the host's clock and the database's may have drifted apart.
_LONGEST_REST = 60.0


class Crons:
    def __init__(self, stores: Stores, app: App) -> None:
        self._stores = stores
        self._specs = {
            agent: agent.workflow.cron
            for agent in app.agents.values()
            if agent.workflow and agent.workflow.cron
        }
        self._check_at = dict.fromkeys(self._specs, 0.0)

    async def fire_due(self) -> None:
        for agent, spec in self._specs.items():
            if time.monotonic() >= self._check_at[agent]:
                try:
                    rest = await self._stores.write(self._fire, agent, spec)
                except Refusal as refusal:
                    log.warning(
                        "The workflow %s could not start, and will be tried again: %s", agent.name, refusal
                    )
                    rest = None
                self._check_at[agent] = time.monotonic() + min(
                    _LONGEST_REST if rest is None else rest, _LONGEST_REST
                )

    def _fire(self, tx: Transaction, agent: AgentDefinition, spec: ScheduleSpec) -> float | None:
        tick, rest = crons.take_tick(tx, agent.name, spec)
        if tick is not None:
            # Each run has an instance of its own, so one that waits for days does not hold up the next.
            address = Address.root(
                DEFAULT_TENANT, agent.name, f"cron-{datetime.fromtimestamp(tick, UTC):%Y%m%dT%H%M%SZ}"
            )
            # During a deploy, two releases with different crons may both have this tick.
            request = admission.AdmitRequest(agent=agent, message=Message(""), idempotency_key="cron")
            admission.admit(tx, address, [True], request, self._stores.settings)
        return rest
