"""Plays a scenario cleanly, then once more for each point that it passed, with a crash there."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Unpack

from flue_workers.app import App
from flue_workers.engine.calling import resolved
from flue_workers.testing.playing import ScenarioOptions, check_arguments, play
from flue_workers.testing.report import CrashTestFailed, Moment, Report, Run
from flue_workers.testing.scenario import Step

_NOTHING_WATCHED = (
    "No side effect was seen, so none could repeat. Mark one with `side_effect`, or give `check`"
)


class Options(ScenarioOptions, total=False):
    #: Called before each run, to reset fakes.
    setup: Callable[[], object]
    #: Called with each finished run. A failed assertion in it is a problem in the report.
    check: Callable[[Run], object]


def crash_test(app: App, agent: str, scenario: Sequence[Step], **options: Unpack[Options]) -> Report:
    """Crash `agent` at each durable point of `scenario` in turn. Raises `CrashTestFailed` on any problem."""
    __tracebackhide__ = True
    return _passed(asyncio.run(_explore(app, agent, scenario, options)))


async def async_crash_test(
    app: App, agent: str, scenario: Sequence[Step], **options: Unpack[Options]
) -> Report:
    """`crash_test` on the running event loop."""
    __tracebackhide__ = True
    return _passed(await _explore(app, agent, scenario, options))


def _passed(report: Report) -> Report:
    __tracebackhide__ = True
    if report.problems:
        raise CrashTestFailed(report)
    return report


async def _explore(app: App, agent: str, scenario: Sequence[Step], options: Options) -> Report:
    check_arguments(scenario, options, Options)

    async def checked_run(crash: Moment | None) -> Run:
        if setup := options.get("setup"):
            await resolved(setup())
        run = await play(app, agent, scenario, Run(crash), options)
        if run.has_ended and (check := options.get("check")):
            try:
                await resolved(check(run))
            except Exception as error:
                run.faults.append(f"The check failed: {type(error).__name__}: {error}")
        return run

    report = Report(await checked_run(None))
    if "check" not in options:
        report.clean.faults += _reasons_to_doubt(report.clean)
    if not report.clean.faults:
        report.crashed = [await checked_run(moment) for moment in report.clean.moments]
    return report


def _reasons_to_doubt(clean: Run) -> list[str]:
    """A scenario that does not do what its author meant would pass and prove nothing."""
    errors = [
        f"The reply failed: {each['error']['message']}" for each in clean.settlements if "error" in each
    ]
    return errors or ([] if clean.effects or clean.faults else [_NOTHING_WATCHED])
