"""Lets a test call a tool's function directly, with `current()` working as it does in a reply."""

import asyncio
import copy
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Any, Unpack

from pydantic_ai import Agent, RunContext

from flue_workers.app import App
from flue_workers.instance import Instance, current
from flue_workers.testing.playing import ScenarioOptions, Situation, check_arguments, play
from flue_workers.testing.report import Run
from flue_workers.testing.scripting import Call, script


@dataclass
class ToolCall:
    #: What `current()` gives.
    me: Instance
    #: For a tool that takes one. Its `deps` come from the agent's `deps` function.
    ctx: RunContext[Any]
    #: Complete once the block has ended.
    run: Run


@asynccontextmanager
async def tool_call(
    app: App, agent: str, *, state: Any = None, **situation: Unpack[Situation]
) -> AsyncIterator[ToolCall]:
    """The block runs as one tool call of a new instance of `agent`, which starts with `state` if given.

    A stand-in agent really calls a tool, which lends its context variables to the block and waits for it.
    """
    scenario, run = ["Call the tool."], Run(None)
    check_arguments(scenario, situation, Situation)
    began: asyncio.Future[tuple[ToolCall, Context]] = asyncio.Future()
    ended = asyncio.Event()

    async def under_test(ctx: RunContext[Any]) -> None:
        began.set_result((ToolCall(current(), ctx, run), copy_context()))
        await ended.wait()

    stand_in = Agent[Any, str](script(Call("under_test"), "Done."), tools=[under_test])
    options: ScenarioOptions = {**situation, "model": {}, "timeout": None}
    playing = asyncio.create_task(
        play(_with_model_loop(app, agent, stand_in, state), agent, scenario, run, options)
    )
    try:
        either: list[asyncio.Future[Any]] = [began, playing]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not began.done():
            await playing
            raise AssertionError(f"The reply failed before its tool call: {run.settlements[-1].get('error')}")
        call, context = began.result()
        tokens = [variable.set(value) for variable, value in context.items()]
        try:
            yield call
        finally:
            for token in tokens:
                token.var.reset(token)
    finally:
        ended.set()
        await playing


def _with_model_loop(app: App, agent: str, model_loop: Agent[Any, str], state: Any) -> App:
    if agent not in app.agents:
        raise ValueError(f"The app has no agent named {agent!r}.")
    changed, definition = copy.copy(app), copy.copy(app.agents[agent])
    definition.model_loop, definition.tool_timeout, definition.parents = model_loop, None, ()
    definition.workflow = None
    definition.state = definition.state if state is None else state
    changed.agents = app.agents | {agent: definition}
    return changed
