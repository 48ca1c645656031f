"""The agents that the console's tests talk to."""

import asyncio

from pydantic_ai import Agent
from pydantic_ai.exceptions import CallDeferred

from flue_workers import App, current
from tests.support.refunds import Verdict, clerk, model

courier = Agent(model, instructions="Deliver parcels.")


@courier.tool_plain
async def collect(parcel: str) -> str:
    await current().emit("progress", {"parcel": parcel})
    raise CallDeferred


@courier.tool_plain(metadata={"on_interrupt": "ask"})
async def ship() -> None:
    await current().emit("shipping", True)
    await asyncio.Event().wait()


@courier.tool_plain
async def plan_round() -> None:
    await current().schedule("drive_round", None, delay=0)


@courier.tool_plain
async def weigh(parcel: str) -> int:
    return {"P-1": 3}[parcel]


@courier.tool_plain
async def label() -> None:
    await current().attach(b"<svg onload='alert(1)'/>", filename="label.svg", media_type="image/svg+xml")


app = App()
app.agent("clerk", clerk, delegates=["helper"])
app.agent("helper", clerk, parents=["clerk"])
depot = app.agent("courier", courier)
app.agent("judge", Agent(model, output_type=Verdict))
app.agent("hasty", clerk, approval_timeout=0.5)
app.agent("broken", Agent(model, instructions=lambda: {}["tone"]))
team = app.agent("team", state={})
member = app.agent("member", state={"visits": 0}, parents=["team", "member"])


@app.workflow("audit")
async def audit(me, shops: int) -> str:
    await me.step("fetch", lambda key: {"shops": shops})
    for number in range(100):
        await me.step(f"check-{number}", lambda key: None)
    await me.map(
        "helper", {f"shop-{number}": "fail=400" if number else "tokens=2" for number in range(shops)}
    )
    await me.sleep("cool-off", 0.01)
    return await me.wait_for("verdict")


@depot.callback
async def drive_round(me, _):
    await me.step("load van", lambda key: {"parcels": 3})
    raise LookupError("no driver")


@member.callback
async def digest(me, topic):
    pass


@member.on_connect
async def welcome(me, socket):
    async with me.edit_state() as state:
        state["visits"] += 1
    await me.schedule(digest, "news", every=7200)
