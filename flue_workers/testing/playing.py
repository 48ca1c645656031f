"""Plays a scenario once, on the real engine and a temporary SQLite ledger."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict, Unpack

from pydantic_ai.models import Model

from flue_workers.access import NOBODY, Caller
from flue_workers.address import Address
from flue_workers.app import App
from flue_workers.engine.agent.preloading import silence_pydantic_ai
from flue_workers.ledger import migrations
from flue_workers.ledger.db.sqlite import SQLite
from flue_workers.testing.report import Run
from flue_workers.testing.scenario import Say, Start, Step
from flue_workers.testing.stage import Stage

_TIMEOUT = 30.0

#: A migrated ledger's file, which each run copies, since migrating takes longer than most scenarios.
_empty_ledger = bytearray()


class Situation(TypedDict, total=False):
    """Where the agent finds itself."""

    #: Who sends the messages, and with what `context`, unless a `Say` step has its own.
    caller: Caller
    context: Any
    initial_data: Any
    #: The instance's name and tenant.
    name: str
    tenant: str


class ScenarioOptions(Situation, total=False):
    #: Replaces the agent's model. A mapping by agent name covers delegates too.
    model: Model | str | Mapping[str, Model | str]
    #: Seconds that one run may take, or None for no limit.
    timeout: float | None


def run_scenario(
    app: App, agent: str, scenario: str | Start | Sequence[Step], **options: Unpack[ScenarioOptions]
) -> Run:
    """Play a message, or a list of steps, with no crashes. Raises `AssertionError` if it cannot be played."""
    __tracebackhide__ = True
    return asyncio.run(async_run_scenario(app, agent, scenario, **options))


async def async_run_scenario(
    app: App, agent: str, scenario: str | Start | Sequence[Step], **options: Unpack[ScenarioOptions]
) -> Run:
    """`run_scenario` on the running event loop."""
    __tracebackhide__ = True
    steps = [scenario] if isinstance(scenario, str | Start) else scenario
    check_arguments(steps, options, ScenarioOptions)
    run = await play(app, agent, steps, Run(None), options)
    if run.faults:
        raise AssertionError("\n".join(run.faults))
    return run


def check_arguments(scenario: Sequence[Step], options: Mapping[str, object], allowed: Any) -> None:
    if unknown := set(options) - allowed.__optional_keys__:
        raise TypeError(f"There is no option {', '.join(sorted(unknown))}.")
    if not isinstance(options.get("caller", NOBODY), Caller):
        raise TypeError("`caller` is a flue_workers.Caller(subject, claims).")
    if isinstance(scenario, Step) or not scenario or not isinstance(scenario[0], str | Say | Start):
        raise TypeError("A scenario is a list of steps that starts with a message or `Start`.")
    if strangers := [step for step in scenario if not isinstance(step, Step)]:
        raise TypeError(
            f"A step is a message or one of the kit's steps, such as Approve, not {strangers[0]!r}."
        )


async def play(app: App, agent: str, scenario: Sequence[Step], run: Run, options: ScenarioOptions) -> Run:
    """Fill `run` with what happens. It is killed where `run.crash` says."""
    app.check()
    silence_pydantic_ai()
    address = Address.root(options.get("tenant", "default"), agent, options.get("name", "test"))
    app.route(address)
    sender = Say("", options.get("caller", NOBODY), options.get("context"))
    with ExitStack() as stack:
        models = options.get("model", {})
        for name, model in (models if isinstance(models, Mapping) else {agent: models}).items():
            if name not in app.agents or (loop := app.agents[name].model_loop) is None:
                raise ValueError(f"The app has no agent named {name!r} with a model to replace.")
            stack.enter_context(loop.override(model=model))
        ledger = Path(stack.enter_context(TemporaryDirectory(prefix="flue-test-")), "ledger.db")
        await _create_ledger(ledger)
        limit = options.get("timeout", _TIMEOUT)
        try:
            async with asyncio.timeout(limit) as timer:
                await Stage(app, address, ledger, run, sender, options.get("initial_data")).play(scenario)
        except TimeoutError:
            if not timer.expired():
                raise
            run.faults.append(f"The scenario did not finish within {limit:g} s")
    return run


async def _create_ledger(path: Path) -> None:
    if _empty_ledger:
        path.write_bytes(_empty_ledger)
        return
    database = SQLite(path)
    try:
        await migrations.migrate(database)
    finally:
        await database.close()
    _empty_ledger[:] = path.read_bytes()
