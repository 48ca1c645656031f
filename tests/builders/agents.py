"""The app that the builders' tests talk to. Tools write what they do to a file named after the root."""

import asyncio
import os
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import httpx2
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    ModelRetry,
    PromptedOutput,
    RunContext,
    ToolReturn,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, ProcessHistory
from pydantic_ai.messages import UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, current

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="any")
model = OpenAIChatModel("scripted", provider=provider)
clerk = Agent(model, system_prompt="You are the clerk.")


async def did(what, hang=False):
    """With `hang`, the first call never returns, so that a test can kill its worker."""
    log = Path(f"{current().path.split('/')[3]}.effects")
    is_first = not log.exists() or what not in log.read_text().splitlines()
    with log.open("a") as file:
        print(what, file=file)
    if hang and is_first:
        await asyncio.Event().wait()
    return what


@clerk.tool_plain
async def note(text: str):
    return await did(text)


@clerk.tool_plain(requires_approval=True)
async def refund(amount: int, hang: bool = False):
    return await did(f"refund {amount}", hang)


@clerk.tool_plain(requires_approval=True, metadata={"on_interrupt": "rerun"})
async def credit(amount: int):
    return await did(f"credit {amount}", hang=True)


@clerk.tool
async def transfer(ctx: RunContext, amount: int):
    if amount > 100 and not ctx.tool_call_approved:
        raise ApprovalRequired
    return await did(f"transfer {amount}")


@clerk.tool_plain(metadata={"on_interrupt": "ask", "risk": "low"})
async def email():
    return await did("email", hang=True)


@clerk.tool_plain
async def survey():
    await did("survey")
    raise CallDeferred


@clerk.tool_plain(requires_approval=True)
async def book(seats: int):
    await did(f"book {seats}")
    raise CallDeferred


@clerk.tool_plain
async def picky():
    await did("picky")
    raise ModelRetry("Try another way.")


@clerk.tool_plain
async def chart(size: int, apart: bool = False):
    image = BinaryContent(b"x" * size, media_type="image/png", identifier="chart.png")
    return ToolReturn("Drawn.", content=[image]) if apart else ["Drawn.", image]


@clerk.tool_plain(metadata={"on_interrupt": "rerun"})
async def shout():
    me = current()
    upload, *_ = await me.attachments()
    loud = (await me.read_attachment(upload.id)).upper()
    file = await me.attach(loud, filename=f"loud-{upload.filename}")
    await did("shout", hang=True)
    return file.id


@clerk.tool_plain
async def look_up():
    return {}["SELECT * FROM users WHERE email = 'ada@example.com' AND api_key=abcdefgh12345678"]


@clerk.tool(retries=2)
async def counts(ctx: RunContext, fail: bool = False):
    await did(
        f"step {ctx.run_step}, {ctx.usage.requests} requests, {ctx.usage.tool_calls} calls, retry {ctx.retry}"
    )
    if fail:
        raise ModelRetry("Again.")


@clerk.tool(metadata={"risk": "low", "team": "ops", "on_interrupt": "rerun", "lock": object()})
async def restart(ctx: RunContext, host: str):
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"risk": "high", "expires_in": timedelta(hours=1)})


def answer_all(ctx, requests):
    return requests.build_results(calls={call.tool_call_id: "handled" for call in requests.calls})


def redact(messages):
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, UserPromptPart) and not Path("no-redaction").exists():
            part.content = part.content.replace("4111", "****")
    return messages


async def connection(me):
    await did("open")
    try:
        yield "connection"
    except Exception as error:
        await did(f"roll back {type(error).__name__}")
    else:
        await did("commit")


def unreachable(me):
    raise httpx2.ConnectError("The shop's own service is down.")


def broken(me):
    return {}["missing"]


class Verdict(BaseModel):
    score: int


judge = Agent(model, output_type=Verdict)
prompted = Agent(model, output_type=PromptedOutput(Verdict))


@judge.output_validator
def in_range(verdict: Verdict):
    if verdict.score > 10:
        raise ModelRetry("Ten at most.")
    return verdict


@dataclass
class Customer:
    name: str


greeter = Agent(model, deps_type=Customer, system_prompt="Be brief.")


@greeter.system_prompt
def addressee(ctx: RunContext[Customer]):
    return f"You serve {ctx.deps.name}."


@greeter.instructions
def manner(ctx: RunContext[Customer]):
    return f"Greet {ctx.deps.name}."


@greeter.tool
async def whoami(ctx: RunContext[Customer]):
    await current().emit("progress", {"done": 0})
    await current().emit("progress", {"done": 1})
    return ctx.deps.name


async def customer_of(me):
    return Customer(me.initial_data["name"])


app = App()


@app.workflow("reporter")
async def reporter(me):
    await me.attach("# Report", filename="report.txt")
    await me.sleep("pause", 0.1)
    return [file.filename for file in await me.attachments()]


app.agent("clerk", clerk)
app.agent("hasty", clerk, timeout=600, approval_timeout=3600)
app.agent("boss", clerk, delegates=["boss", "clerk"])
app.agent("strict", clerk, when_busy="reject")
app.agent("frugal", clerk, max_tokens=45, delegates=["clerk"])
app.agent("unpriced", clerk, max_cost=1)
app.agent("priced", Agent(OpenAIChatModel("gpt-4o", provider=provider)), max_cost=1)
app.agent("judge", judge)
app.agent("prompted", prompted)
app.agent("greeter", greeter, deps=customer_of)
app.agent("small", Agent(OpenAIChatModel("scripted", provider=provider, profile={"context_window": 2000})))
app.agent("connected", clerk, deps=connection)
app.agent("unreachable", clerk, deps=unreachable)
app.agent("broken", clerk, deps=broken)
app.agent("redacting", Agent(model, capabilities=[ProcessHistory(redact)]))
app.agent("copying", Agent(model, capabilities=[ProcessHistory(lambda messages: deepcopy(messages))]))
app.agent("painter", Agent(OpenAIResponsesModel("scripted", provider=provider)))
app.agent("handling", Agent(model, capabilities=[HandleDeferredToolCalls(answer_all)]), delegates=["clerk"])
