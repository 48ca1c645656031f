"""`flue_workers.testing`, used as its users would."""

import asyncio
import uuid
from unittest.mock import Mock

import pytest
from pydantic_ai import Agent, CallDeferred

from flue_workers import App, current
from flue_workers.testing import (
    Approve,
    Call,
    CrashTestFailed,
    Deny,
    Supply,
    Wait,
    async_crash_test,
    crash_test,
    script,
    side_effect,
)

RERUN = {"on_interrupt": "rerun"}


def _charge(amount, key=None):
    return "ch_1"


charge = side_effect(_charge, key="key", name="charge")


def shop(tool, *, turns=None, limits=None, **options):
    agent = Agent(script(*turns or [Call(tool.__name__), "All done."]))
    agent.tool_plain(**options)(tool)
    app = App()
    app.agent("shop", agent, **limits or {})
    return app


def failure(app, scenario=("Pay.",), **options):
    with pytest.raises(CrashTestFailed) as caught:
        crash_test(app, "shop", scenario, **options)
    return caught.value


def crashes_of(failed):
    (runs,) = failed.report.problems.values()
    return [str(run.crash) for run in runs]


def pay():
    return charge(20)


async def pay_in_step():
    return await current().step("charge", lambda key: charge(20, key))


def test_a_double_charge_in_a_tool_wrongly_marked_rerun_is_caught():
    failed = failure(shop(pay, metadata=RERUN))
    assert crashes_of(failed) == ["side_effect #1", "tool_ran #1"]
    assert "The tool pay made the side effect charge happen twice" in str(failed)
    assert str(failed).count("charge(20)") == 2


def test_the_same_tool_passes_unmarked_and_every_crash_is_reached():
    report = crash_test(shop(pay), "shop", ["Pay."])
    points = {
        "claim",
        "input",
        "response",
        "tool_call",
        "side_effect",
        "tool_ran",
        "tool_result",
        "settlement",
    }
    assert {run.crash.point for run in report.crashed} >= points
    assert all(run.crash in run.moments and run.text == "All done." for run in report.crashed)
    # Cut off before it began, it is reported to the model and never runs.
    assert [str(run.crash) for run in report.crashed if not run.effects] == ["tool_call #1"]


async def test_a_rerun_read_and_an_idempotent_step_are_not_reported():
    reads = []

    async def settle_up():
        reads.append(current().uid)
        return await pay_in_step()

    app = shop(settle_up, metadata=RERUN, limits={"max_cost": 1})
    report = await async_crash_test(app, "shop", ["Pay."])
    assert len(reads) > len(set(reads))
    assert {len(run.effects) for run in report.crashed} == {1}


def test_a_step_that_makes_up_its_own_key_is_caught():
    async def pay_with_fresh_key():
        return await current().step("charge", lambda _: charge(20, key=uuid.uuid4().hex))

    assert crashes_of(failure(shop(pay_with_fresh_key, metadata=RERUN))) == ["side_effect #1", "step_ran #1"]


def test_killed_code_can_neither_store_nor_do_anything_while_it_unwinds():
    undo = side_effect(Mock(), name="undo")

    async def pay_carefully():
        try:
            await pay_in_step()
        except BaseException:
            try:
                async with current().edit_state() as state:
                    state["undone"] = True
            finally:
                undo()

    report = crash_test(shop(pay_carefully, metadata=RERUN), "shop", ["Pay."])
    assert all(run.state is None and len(run.effects) == 1 for run in report.crashed)


def test_a_check_sees_what_a_rerun_did_twice_outside_the_ledger():
    tally = []

    async def count():
        tally.append(1)
        async with current().edit_state() as state:
            state["paid"] += 1

    def check(run):
        assert run.state == {"paid": 1}
        assert tally == [1], "counted twice"

    app = shop(count, metadata=RERUN, limits={"state": {"paid": 0}})
    failed = failure(app, check=check, setup=tally.clear)
    assert crashes_of(failed) == ["tool_ran #1"]
    assert "counted twice" in str(failed)


def test_a_cut_off_call_that_asks_is_ruled_on_truthfully():
    report = crash_test(shop(pay, metadata={"on_interrupt": "ask"}), "shop", ["Pay."])
    assert {(len(run.effects), run.text) for run in report.crashed} == {(1, "All done.")}


def test_the_agents_code_sees_the_same_prompt_after_any_crash_or_wait():
    app, prompts = shop(pay, requires_approval=True), set()
    app.agents["shop"].model_loop.instructions(lambda ctx: prompts.add(ctx.prompt))
    crash_test(app, "shop", ["Pay.", Approve("pay")])
    assert prompts == {"Pay."}


def test_a_staged_crash_is_not_logged_as_the_agents_error(caplog):
    crash_test(shop(pay, requires_approval=True), "shop", ["Pay.", Approve("pay")])
    assert "raised" not in caplog.text


def test_answers_survive_every_crash():
    async def book(amount: int):
        await current().step("charge", lambda key: charge(amount, key))
        raise CallDeferred

    turns = [Call("book", amount=9), Call("book", amount=8), "Booked."]
    app = shop(book, turns=turns, requires_approval=True, metadata=RERUN)
    scenario = ["Book.", Deny("book", "Too much."), Approve("book", {"amount": 5}), Supply("book", "seat 4")]

    def check(run):
        denied, booked = (part for part in run.messages[1]["parts"] if part["type"] == "dynamic-tool")
        assert ("Too much." in denied["errorText"], booked["output"]) == (True, "seat 4")
        assert ([effect.args[0] for effect in run.effects], run.text) == ([5], "Booked.")

    assert "parking #3" in {str(run.crash) for run in crash_test(app, "shop", scenario, check=check).crashed}


def test_parallel_calls_of_a_delegate_are_crashed_too():
    clerk = Agent()

    @clerk.tool_plain(requires_approval=True, metadata=RERUN)
    async def pay_out(amount: int):
        return charge(amount)

    app = App()
    app.agent("shop", Agent(), delegates=["clerk"])
    app.agent("clerk", clerk)
    models = {
        "shop": script(Call("delegate", agent="clerk", task="Pay both."), "Done."),
        "clerk": script([Call("pay_out", amount=1), Call("pay_out", amount=2)], "Paid."),
    }
    failed = failure(app, ["Pay.", Approve("pay_out"), Approve("pay_out")], model=models)
    assert list(failed.report.problems) == [
        "The tool pay_out made the side effect charge happen more often than with no crash"
    ]


def test_a_scheduled_callback_that_repeats_its_effect_is_caught():
    async def pay_later():
        await current().schedule("collect", delay=86_400)

    app = shop(pay_later, metadata=RERUN)

    @app.agents["shop"].callback
    def collect(me):
        charge(20)

    failed = failure(app, ["Pay.", Wait(86_400)])
    assert "The callback collect made the side effect charge happen twice" in str(failed)
    assert crashes_of(failed) == ["side_effect #1"]


def test_a_scenario_that_proves_nothing_fails_and_says_why():
    def read():
        return 1

    async def hang():
        await asyncio.Event().wait()

    assert "No side effect was seen" in str(failure(shop(read)))
    assert "found no request to answer" in str(failure(shop(pay), ["Pay.", Approve("refund")]))
    assert "The reply failed" in str(failure(shop(pay, turns=[Call("pay")])))
    assert "did not finish within 0.5 s" in str(failure(shop(hang), timeout=0.5))
    with pytest.raises(TypeError, match="list of steps"):
        crash_test(shop(pay), "shop", "Pay.")


def test_an_output_function_that_was_cut_off_does_not_run_again():
    async def pay(cents: int) -> str:
        return charge(cents)

    app = App()
    app.agent(
        "shop", Agent(script(Call("final_result", cents=5), "Check the payment."), output_type=[pay, str])
    )
    report = crash_test(app, "shop", ["Pay it."])
    assert {run.crash.point for run in report.crashed} >= {"tool_call", "tool_ran"}
