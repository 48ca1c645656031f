"""Runs one firing of a schedule."""

import inspect
import logging
import time
from collections.abc import Mapping
from typing import Any

from flue_workers import logs
from flue_workers.conversation.encoding import loads
from flue_workers.definition import Handler
from flue_workers.engine import channels
from flue_workers.engine.attempt.supervision import Stop, Supervised
from flue_workers.engine.calling import call
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.engine.instance.scope import Scope, running_scope
from flue_workers.engine.periodic import Periodic
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Superseded
from flue_workers.ids import new_id
from flue_workers.ledger.instances import instances, schedules
from flue_workers.ledger.instances.schedules import ScheduleRow
from flue_workers.ledger.rows import Firing

log = logging.getLogger(__name__)


class _FiringScope(Scope):
    def __init__(self, runtime: Runtime, firing: Firing, schedule: ScheduleRow) -> None:
        super().__init__(f"{schedule.id} {schedule.next_at!r}")
        self._runtime = runtime
        self._firing = firing
        self._steps: dict[str, Any] = loads(schedule.steps)

    @property
    def steps(self) -> Mapping[str, Any]:
        return self._steps

    async def save_step(self, key: str, value: Any) -> None:
        await self._runtime.write_with_retry(schedules.save_step, self._firing, key, value)
        self._steps[key] = value


async def run_callback(runtime: Runtime, firing: Firing) -> str:
    """Returns a word for Flower. A callback that raises is logged and not run again for this firing."""
    began = time.monotonic()
    try:
        schedule, contents = await runtime.write_with_retry(schedules.start, firing, new_id("run"))
    except Superseded:
        return "superseded"
    me = LiveInstance(runtime, contents, firing)
    with logs.context(conversation=me.path, schedule=schedule.id):
        if (function := me.definition.callbacks.get(schedule.callback)) is None:
            log.warning("The callback %s no longer exists, so its schedule is removed.", schedule.callback)
            await runtime.write_with_retry(schedules.finish, firing, remove=True)
            return "removed"
        # Celery's clock started before the ledger answered, and its limit must not look like a shutdown.
        time_left = schedule.timeout - (time.monotonic() - began)
        supervised = Supervised[None](time_left, runtime.settings.hard_limit_grace, runtime.retire_process)

        def on_news(message: str) -> None:
            if message == channels.DELETED:
                supervised.stop(Stop.SUPERSEDED)

        async def check_claim() -> None:
            try:
                await runtime.write(instances.hold, firing)
            except Superseded:
                supervised.stop(Stop.SUPERSEDED)

        # The news may be lost, and none is sent when the firing passes to another worker.
        checks = Periodic(check_claim, runtime.settings.lease, needed=lambda: not supervised.stops)
        checks.ensure()
        runtime.bus.subscribe(channels.stream(me.uid), on_news)
        try:
            scope = _FiringScope(runtime, firing, schedule)
            await supervised.run(lambda: _call(function, me, scope, loads(schedule.payload)))
            return await _conclude(runtime, firing, schedule, supervised.stops)
        finally:
            runtime.bus.unsubscribe(channels.stream(me.uid), on_news)
            await checks.close()
            await supervised.reclaim()


async def _call(function: Handler, me: LiveInstance, scope: Scope, payload: Any) -> None:
    running_scope.set(scope)
    takes_payload = len(inspect.signature(function).parameters) > 1
    try:
        with me.as_current():
            await call(function, *((me, payload) if takes_payload else (me,)))
    except Superseded:
        pass
    except (Exception, SystemExit):
        log.exception("The callback %s failed.", function.__name__)


async def _conclude(runtime: Runtime, firing: Firing, schedule: ScheduleRow, stops: set[Stop]) -> str:
    if Stop.HANDOVER in stops:
        await runtime.write_with_retry(schedules.release, firing, blamed=False)
        return "handed over"
    if Stop.DEADLINE in stops:
        log.warning("The callback %s ran out of time.", schedule.callback)
    await runtime.write_with_retry(schedules.finish, firing)
    return "timed out" if Stop.DEADLINE in stops else "done"
