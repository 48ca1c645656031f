"""The app that the production tests deploy. The stored fixture databases refer to its agents by name."""

import os
from datetime import UTC, datetime

from fastapi import HTTPException
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, Principal, current

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused")
clerk = Agent(OpenAIChatModel("scripted", provider=provider))


@clerk.tool_plain(requires_approval=True)
async def refund(amount: int) -> str:
    return f"refunded {amount}"


@clerk.tool_plain
async def stock(item: str) -> str:
    """Leave a trace in state, a child and a schedule."""
    me = current()
    async with me.edit_state() as state:
        state["items"].append(item)
    await me.spawn("branch", "north", initial_data={"item": item})
    await me.schedule("remind", item, at=datetime(2100, 1, 1, tzinfo=UTC))
    return "stocked"


# One request in ten minutes: no test lasts long enough to see a second.
app = App(model_rate_limits={"metered": 0.1})
# The work in a fixture database must still be within its deadline when a release opens it years later.
shop = app.agent("shop", clerk, state={"items": []}, timeout=50 * 365 * 86_400)
app.agent("branch", clerk, state={"items": []}, parents=["shop", "branch"])
app.agent("narrow", clerk, concurrency=2)
app.agent("heavy", clerk, queue="heavy")
app.agent("metered", Agent(OpenAIChatModel("metered", provider=provider)))


@shop.callback
async def remind(me, item):
    async with me.edit_state() as state:
        state["reminded"] = item


@shop.rpc
async def remind_now(me):
    await me.schedule("remind", "now", delay=0)


@app.authorize
async def log_in(connection):
    """Stands in for a team's own login, whose session would hold what these cookies do."""
    cookies = connection.cookies
    if "banned" in cookies:
        raise HTTPException(403, "This account is closed.")
    if "confused" in cookies:
        return True
    if "tenant" not in cookies:
        return None
    return Principal(
        tenant=cookies["tenant"],
        subject=cookies.get("user"),
        scope=cookies.get("scope"),
        readonly="readonly" in cookies,
        expires_at=float(cookies["until"]) if "until" in cookies else None,
    )
