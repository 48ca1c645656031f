"""Agents that can be made to wait in each way that an operator is told about."""

import logging
import os

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, current

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="provider-key-secret")
clerk = Agent(OpenAIChatModel("gpt-4o", provider=provider))


@clerk.tool_plain
async def add(a: int, b: int) -> int:
    logging.getLogger("clerk").info("Adding.")
    return a + b


@clerk.tool_plain
async def echo(text: str) -> str:
    return text


@clerk.tool_plain
async def plan() -> None:
    me = current()
    async with me.edit_state() as state:
        state["planned"] = True
    await me.schedule("remind", {"about": "tea"}, delay=86_400)
    await me.spawn("helper", "first")


@clerk.tool_plain(requires_approval=True)
async def refund(amount: int) -> str:
    return f"refunded {amount}"


app = App()
front = app.agent("clerk", clerk, state={"planned": False}, when_busy="queue", delegates=["helper"])
app.agent("helper", clerk, parents=["clerk"])
app.agent("single", clerk, concurrency=1)
app.agent("unserved", clerk, queue="elsewhere")
app.agent("board")


@front.callback
async def remind(me, payload): ...


@front.callback
async def restock(me, item):
    await me.step("count", lambda key: {"left": 3})
    raise LookupError(item)


@clerk.tool_plain
async def order(item: str) -> None:
    await current().schedule("restock", item, delay=0)


@front.gate
async def only_open_children(me, request):
    return "x-closed" not in request.headers
