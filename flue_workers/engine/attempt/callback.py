"""An attempt at a schedule's callback. It runs from its first line, and finds its finished steps stored."""

import asyncio
import inspect
import logging
from collections.abc import Mapping
from typing import Any

from flue_workers.conversation import settlements
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine.attempt.context import Attempt
from flue_workers.engine.attempt.supervision import Stop
from flue_workers.engine.calling import call
from flue_workers.engine.instance.scope import Scope, running_scope
from flue_workers.engine.providers import failures
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Superseded
from flue_workers.ledger.instances import schedules
from flue_workers.ledger.submissions import steps
from flue_workers.ledger.submissions.attempts import Started

log = logging.getLogger(__name__)


class _CallbackScope(Scope):
    def __init__(self, attempt: Attempt, identity: str, stored: list[steps.Step]) -> None:
        super().__init__(identity)
        self._attempt = attempt
        self._steps = {step.key: step.value for step in stored}

    @property
    def steps(self) -> Mapping[str, Any]:
        return self._steps

    async def save_step(self, key: str, name: str, value: Any, seconds: float) -> None:
        await self._attempt.runtime.write_with_retry(
            steps.save, self._attempt.claim, key, name, value, seconds
        )
        self._steps[key] = value


class CallbackAttempt(Attempt):
    def __init__(self, runtime: Runtime, started: Started) -> None:
        super().__init__(runtime, started)
        self._call = started.inputs[0].message
        self.name: str = self._call["body"]

    async def work(self) -> Settlement:
        runtime, submission = self.runtime, self.submission
        if (function := self.definition.callbacks.get(self.name)) is None:
            log.warning("The callback %s no longer exists, so its schedule is removed.", self.name)
            await runtime.write_with_retry(schedules.cancel, self.claim, submission.schedule_id or "")
            return settlements.aborted()
        stored = (
            await runtime.write_with_retry(steps.of_submission, submission.id)
            if submission.attempts > 1
            else []
        )
        running_scope.set(_CallbackScope(self, self._call["identity"], stored))
        payload = [self._call["payload"]] if len(inspect.signature(function).parameters) > 1 else []
        await self.begin_call(self.name)
        try:
            with self.instance.as_current():
                await call(function, self.instance, *payload)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if self.supervised.stops or isinstance(error, Superseded):
                raise
            return failures.settlement_for(error)
        return settlements.completed(None)

    async def settle(self, settlement: Settlement) -> Settlement | None:
        if Stop.DEADLINE in self.supervised.stops:
            log.warning("The callback %s ran out of time.", self.name)
        return await super().settle(settlement)
