"""Runs one attempt or firing, records what it does, and kills it at the chosen moment."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from flue_workers.engine import crash_points
from flue_workers.engine.agent import tools
from flue_workers.engine.instance.scope import running_scope
from flue_workers.engine.providers import failures
from flue_workers.testing.effects import Effect, witness
from flue_workers.testing.offline import OfflineRuntime
from flue_workers.testing.report import Moment, Run

_ERROR_LOGS = (tools.log, failures.log)


class Job:
    def __init__(self, runtime: OfflineRuntime, run: Run, source_of: Callable[[str | None], str]) -> None:
        """`source_of` names the tool or callback that is running, given the tool call's id if any."""
        self._runtime = runtime
        self._run = run
        self._source_of = source_of
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[str] | None = None

    async def perform(self, work: Coroutine[Any, Any, str]) -> None:
        context = copy_context()
        context.run(witness.set, self)
        self._task = task = self._loop.create_task(work, context=context)
        crash_points.listeners.append(self._on_point)
        for log in _ERROR_LOGS:
            log.addFilter(self._may_log)
        try:
            await asyncio.wait([task])
        finally:
            crash_points.listeners.remove(self._on_point)
            if not task.done():
                self._kill()
                await asyncio.wait([task])
            for log in _ERROR_LOGS:
                log.removeFilter(self._may_log)
            error = None if task.cancelled() else task.exception()
        if error is not None and not self._runtime.is_killed:
            raise error

    def before_effect(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], key: Any) -> None:
        self._check_alive()
        effects, call_id = self._run.effects, _call_id()
        if call_id is not None:
            self._run.calls_with_effects.add(call_id)
        if key is None or all((each.name, each.key) != (name, key) for each in effects):
            effects.append(Effect(name, args, kwargs, key, self._source_of(call_id)))

    def after_effect(self) -> None:
        self._reach("side_effect")

    def _may_log(self, _: object) -> bool:
        """The kill would otherwise be logged as an error in the user's code."""
        return not self._runtime.is_killed

    def _on_point(self, point: crash_points.Point) -> None:
        if witness.get() is self:
            self._reach(point)

    def _reach(self, point: str) -> None:
        self._check_alive()
        passed = self._run.moments
        passed.append(Moment(point, 1 + sum(moment.point == point for moment in passed)))
        if passed[-1] == self._run.crash:
            self._kill()
            self._check_alive()

    def _kill(self) -> None:
        assert self._task is not None
        self._runtime.is_killed = True
        # A plain tool gets here from its own thread.
        self._loop.call_soon_threadsafe(self._task.cancel)

    def _check_alive(self) -> None:
        """Clean-up code and parallel tools outlive the kill here, as they would not in a real process."""
        if self._runtime.is_killed:
            with suppress(RuntimeError):  # A plain tool's thread has no task.
                if task := asyncio.current_task():
                    task.cancel()
            raise asyncio.CancelledError


def _call_id() -> str | None:
    scope = running_scope.get()
    return None if scope is None else scope.call_id
