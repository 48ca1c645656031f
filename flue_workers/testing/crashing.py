"""Plays a scenario cleanly, then once more for each point that it passed, with a crash there."""

import asyncio
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict, Unpack

from pydantic_ai.models import Model

from flue_workers.address import Address
from flue_workers.app import App
from flue_workers.engine.agent.preloading import silence_pydantic_ai
from flue_workers.engine.calling import resolved
from flue_workers.engine.providers.models import streaming_stand_in
from flue_workers.ledger import migrations
from flue_workers.ledger.db.sqlite import SQLite
from flue_workers.testing.report import CrashTestFailed, Moment, Report, Run
from flue_workers.testing.scenario import Step
from flue_workers.testing.stage import Stage

_TIMEOUT = 30.0
_NOTHING_WATCHED = (
    "No side effect was seen, so none could repeat. Mark one with `side_effect`, or give `check`"
)


class Options(TypedDict, total=False):
    #: Replaces the agent's model. A mapping by agent name covers delegates too.
    model: Model | Mapping[str, Model]
    initial_data: Any
    #: Called before each run, to reset fakes.
    setup: Callable[[], object]
    #: Called with each finished run. A failed assertion in it is a problem in the report.
    check: Callable[[Run], object]
    #: Seconds that one run may take.
    timeout: float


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
    _check_arguments(scenario, options)
    app.check()
    silence_pydantic_ai()
    address = Address.root("default", agent, "crash-test")
    app.route(address)
    with ExitStack() as stack:
        models = options.get("model", {})
        for name, model in ({agent: models} if isinstance(models, Model) else models).items():
            if name not in app.agents or (loop := app.agents[name].model_loop) is None:
                raise ValueError(f"The app has no agent named {name!r} with a model to replace.")
            stack.enter_context(loop.override(model=streaming_stand_in(model) or model))
        empty = await _empty_ledger(Path(stack.enter_context(TemporaryDirectory(prefix="crash-test-"))))

        async def play(crash: Moment | None) -> Run:
            ledger = Path(shutil.copy(empty, empty.with_name(f"{crash}.db")))
            return await _play(app, address, ledger, scenario, Run(crash), options)

        report = Report(await play(None))
        if "check" not in options:
            report.clean.faults += _reasons_to_doubt(report.clean)
        if not report.clean.faults:
            report.crashed = [await play(moment) for moment in report.clean.moments]
        return report


def _check_arguments(scenario: Sequence[Step], options: Options) -> None:
    if unknown := set(options) - Options.__optional_keys__:
        raise TypeError(f"crash_test() has no option {', '.join(sorted(unknown))}.")
    if isinstance(scenario, str) or not scenario or not isinstance(scenario[0], str):
        raise TypeError("A scenario is a list of steps that starts with a message.")
    if strangers := [step for step in scenario if not isinstance(step, Step)]:
        raise TypeError(f"A step is a message, Approve, Deny, Supply or Wait, not {strangers[0]!r}.")


def _reasons_to_doubt(clean: Run) -> list[str]:
    """A scenario that does not do what its author meant would pass and prove nothing."""
    errors = [
        f"The reply failed: {each['error']['message']}" for each in clean.settlements if "error" in each
    ]
    return errors or ([] if clean.effects or clean.faults else [_NOTHING_WATCHED])


async def _empty_ledger(directory: Path) -> Path:
    database = SQLite(path := directory / "empty.db")
    try:
        await migrations.migrate(database)
    finally:
        await database.close()
    return path


async def _play(
    app: App, address: Address, ledger: Path, scenario: Sequence[Step], run: Run, options: Options
) -> Run:
    if setup := options.get("setup"):
        await resolved(setup())
    limit = options.get("timeout", _TIMEOUT)
    try:
        async with asyncio.timeout(limit):
            await Stage(app, address, ledger, run).play(scenario, options.get("initial_data"))
    except TimeoutError:
        run.faults.append(f"The scenario did not finish within {limit:g} s")
        return run
    if check := options.get("check"):
        try:
            await resolved(check(run))
        except Exception as error:
            run.faults.append(f"The check failed: {type(error).__name__}: {error}")
    return run
