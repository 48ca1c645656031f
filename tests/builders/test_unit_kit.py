"""`run_scenario` and `tool_call`, as the author of an agent uses them."""

from contextlib import asynccontextmanager

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext

from flue_workers import App, Caller, current
from flue_workers.testing import Approve, Call, Say, run_scenario, script, side_effect, tool_call

ADA, BOB = Caller("ada", {"role": "manager"}), Caller("bob")
events = []
charge = side_effect(lambda cents, key: f"charged {cents}", key="key", name="charge")


class Page(BaseModel):
    order: int


@asynccontextmanager
async def lifespan(app):
    events.append("open")
    yield
    events.append("close")


clerk = Agent()
app = App(lifespan=lifespan)
app.agent(
    "clerk", clerk, state={"paid": 0}, context_type=Page, deps=lambda me: f"account of {me.caller.subject}"
)


@clerk.tool
def who(ctx: RunContext[str]) -> list:
    return [ctx.deps, current().caller.claims.get("role"), current().context.order]


@clerk.tool_plain(requires_approval=True)
async def pay(cents: int) -> str:
    me = current()
    await me.emit("progress", {"paying": cents})
    async with me.edit_state() as state:
        state["paid"] += cents
    return await me.step("charge", lambda key: charge(cents, key))


def test_a_scenario_runs_once_as_the_chosen_callers():
    events.clear()
    model = script(Call("who"), "Hello.", Call("who"), "Hello again.")
    run = run_scenario(app, "clerk", ["Hi", Say("Hi", BOB)], model=model, caller=ADA, context=Page(order=7))
    outputs = [call["output"] for call in run.tool_calls]
    assert outputs == [["account of ada", "manager", 7], ["account of bob", None, 7]]
    assert (run.text, run.outcome, events) == ("Hello again.", "completed", ["open", "close"])


def test_a_run_shows_what_waits_and_what_was_done():
    model = script(Call("pay", cents=5), "Paid.")
    waiting = run_scenario(app, "clerk", "Pay.", model=model)
    assert (waiting.waiting_for, waiting.outcome, waiting.effects) == (["pay"], None, [])
    paid = run_scenario(app, "clerk", ["Pay.", Approve("pay")], model=model)
    assert (paid.state, paid.data["progress"], len(paid.effects)) == ({"paid": 5}, {"paying": 5}, 1)


def test_a_scenario_that_cannot_be_played_fails():
    with pytest.raises(AssertionError, match="found no request"):
        run_scenario(app, "clerk", ["Hi", Approve("pay")], model=script("Hello."))
    with pytest.raises(TypeError, match="Caller"):
        run_scenario(app, "clerk", "Hi", caller="ada")


async def test_a_tool_is_called_by_itself():
    async with tool_call(app, "clerk", state={"paid": 1}, caller=ADA, context={"order": 3}) as call:
        assert await pay(5) == "charged 5"
        assert who(call.ctx) == ["account of ada", "manager", 3]
        assert call.me.state == {"paid": 6}
    assert (call.run.data, len(call.run.effects)) == ({"progress": {"paying": 5}}, 1)
    assert app.agents["clerk"].model_loop is clerk
    with pytest.raises(RuntimeError, match="only inside a tool"):
        current()


async def test_the_tools_own_exception_reaches_the_test():
    with pytest.raises(TypeError, match="unsupported operand"):
        async with tool_call(app, "clerk"):
            await pay("five")


def test_a_model_may_be_given_by_name_to_an_agent_that_has_none(caplog):
    bare = App()
    bare.agent("bare", Agent())
    assert run_scenario(bare, "bare", "Hello.", model="test").text == "success (no tool calls)"
    assert not caplog.records
