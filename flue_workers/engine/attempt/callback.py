"""An attempt at a schedule's callback. It runs from its first line, and finds its finished steps stored."""

import inspect
import logging

from flue_workers.conversation import settlements
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine.attempt.context import Attempt, Result
from flue_workers.engine.attempt.supervision import Stop
from flue_workers.engine.calling import call
from flue_workers.engine.instance.scope import Scope
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger.instances import schedules
from flue_workers.ledger.submissions.attempts import Started

log = logging.getLogger(__name__)


class CallbackAttempt(Attempt):
    def __init__(self, runtime: Runtime, started: Started) -> None:
        super().__init__(runtime, started)
        self._call = started.inputs[0].message
        self.name: str = self._call["body"]

    async def work(self) -> Result:
        runtime, submission = self.runtime, self.submission
        if (function := self.definition.callbacks.get(self.name)) is None:
            log.warning("The callback %s no longer exists, so its schedule is removed.", self.name)
            await runtime.write_with_retry(schedules.cancel, self.claim, submission.schedule_id or "")
            return settlements.aborted()
        scope = Scope(self, self._call["identity"], may_wait=True)
        payload = [self._call["payload"]] if len(inspect.signature(function).parameters) > 1 else []

        async def run() -> Settlement:
            await self.begin_call(scope.identity)
            await call(function, self.instance, *payload)
            return settlements.completed(None)

        return await self.replay(scope, run)

    async def settle(self, settlement: Settlement) -> Settlement | None:
        if Stop.DEADLINE in self.supervised.stops:
            log.warning("The callback %s ran out of time.", self.name)
        return await super().settle(settlement)
