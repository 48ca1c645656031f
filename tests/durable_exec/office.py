"""Agents that hand out resume tokens, by leaving them in a file named after their instance."""

from datetime import timedelta
from pathlib import Path

from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.external_events import ExternalEventError, wait_for_external_event
from pydantic_ai.models.openai import OpenAIChatModel

from examples.probe import provider
from flue_workers import App, current
from flue_workers.durable_exec import FlueDurability

app = App()
scripted = OpenAIChatModel("scripted", provider=provider)


async def note(line):
    with Path(f"{current().name}.log").open("a") as log:
        print(line, file=log)


async def ask_manager(ctx, requests, token):
    await note(" ".join([token, *(call.tool_call_id for call in requests.approvals)]))


def refunder(*capabilities):
    agent = Agent(
        scripted, name="refunder", capabilities=[HandleDeferredToolCalls(ask_manager), *capabilities]
    )

    @agent.tool_plain(requires_approval=True)
    async def refund() -> str:
        await note("refunded")
        return "refunded"

    return agent


served, nested = refunder(), refunder(FlueDurability())
app.agent("served", served)


@app.workflow("nested")
async def run_nested(me, prompt: str) -> str:
    return (await nested.run(prompt)).output


@served.tool(metadata={"on_interrupt": "rerun"})
async def delegate(ctx: RunContext, prompt: str) -> str:
    return (await nested.run(prompt.replace("+", " "), usage=ctx.usage)).output


@served.tool_plain(metadata={"on_interrupt": "rerun"})
async def review(seconds: float) -> object:
    try:
        return await wait_for_external_event("review", ask=note, timeout=timedelta(seconds=seconds))
    except ExternalEventError:
        return "expired"


@served.tool_plain
async def unmarked() -> str:
    try:
        return await wait_for_external_event("review", ask=note)
    except Exception as error:
        return str(error)
