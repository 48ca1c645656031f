"""The app that the tests of users deploy. Its login believes a token that is JSON, in hexadecimal."""

import json
import os
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel
from pydantic_ai import Agent, CallDeferred, FunctionToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, Principal, current

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused")


async def parcel(grams: int) -> str:
    return "posted"


post = FunctionToolset([parcel]).prefixed("post").approval_required()
clerk = Agent(
    OpenAIChatModel("scripted", provider=provider), system_prompt="You are the clerk.", toolsets=[post]
)


class Page(BaseModel):
    order: int


def not_thirteen(cents):
    if cents == 13:
        raise ValueError("unlucky")
    return cents


@clerk.tool_plain(requires_approval=True, metadata={"risk": "high"})
async def refund(cents: Annotated[int, AfterValidator(not_thirteen)]) -> str:
    return f"refunded {cents}"


@clerk.tool_plain(requires_approval=True, metadata={"expires_in": 0.2})
async def hurry() -> str:
    return "done"


@clerk.tool_plain
async def quote() -> str:
    raise CallDeferred


@clerk.tool_plain(metadata={"on_interrupt": "ask"})
async def crash() -> str:
    os._exit(1)


@clerk.tool_plain
async def whoami() -> dict:
    me = current()
    return {"subject": me.caller.subject, "claims": me.caller.claims, "context": me.context}


@clerk.tool_plain
async def settle_in() -> str:
    """Leave the caller's name in state, a child, a file and a schedule."""
    me = current()
    async with me.edit_state() as state:
        state["customer"] = me.caller.subject
    await me.spawn("note", "first", initial_data=me.caller.subject)
    await me.schedule("remind", me.caller.subject, at=datetime(2100, 1, 1, tzinfo=UTC))
    return "ok"


app = App()
desk = app.agent("desk", clerk, state={}, context_type=Page)
bank = app.agent("bank", clerk, state={"theme": "light", "credit": 0}, delegates=["teller"])
app.agent("teller", clerk, parents=["bank"])
app.agent("note", clerk, parents=["desk", "board"])
board = app.agent("board", state={})


@app.authorize
async def log_in(connection):
    token = connection.headers.get("authorization", "")[7:] or connection.query_params.get("token")
    return token and Principal(**json.loads(bytes.fromhex(token)))


@bank.may_answer
async def managers_only(me, caller, request, answer):
    if caller.claims.get("role") == "manager" and caller.subject != request.asked_by:
        return (answer.input or request.input)["cents"] <= 1000


@bank.may_set_state
async def only_the_theme(me, caller, state):
    return isinstance(state, dict) and state | {"theme": None} == me.state | {"theme": None}


@board.gate
async def door(me, request):
    return {"open": True, "shut": False, "truthy": "yes", "staff": request.principal.staff}.get(request.name)


@app.workflow("order")
async def order(me, page: Page = Page(order=1)):  # noqa: B008
    return [page.order, me.caller.subject, await me.wait_for("paid")]


@app.workflow("claim")
async def claim(me):
    return await me.wait_for("verdict")


@app.agents["claim"].may_answer
async def not_their_own(me, caller, request, answer):
    return (request.kind, request.tool_name) == ("event", "verdict") and caller.subject != request.asked_by


@desk.callback
async def remind(me, name):
    pass


@board.rpc
async def caller(me):
    return [me.caller.subject, me.caller.claims]


@board.rpc
async def book(me: "NotImported", nights: int, page: "Page", *days: date):  # noqa: F821
    return [nights + 1, page.order, [day.isoweekday() for day in days]]


@board.rpc
async def uncheckable(me, app: App):
    return "ran"
