"""What a replay of a nested agent repeats, and what it does not."""

import asyncio
from itertools import count

import pytest
from pydantic_ai import Agent, RunContext
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import FunctionToolset

from flue_workers import App, current
from flue_workers.durable_exec import FlueDurability
from flue_workers.testing import Event, Start, Wait, crash_test, run_scenario, side_effect
from tests.durable_exec.helpers import RERUN, Clerk, desk, paying_clerk, repeats_allowed, workflow


async def test_outside_a_tool_or_workflow_the_agent_runs_plainly():
    assert (await paying_clerk("a").agent.run("hi")).output == "hi paid a"


def test_an_agent_with_the_capability_can_be_served_too():
    clerk, app = paying_clerk("a"), App()
    app.agent("clerk", clerk.agent)
    assert run_scenario(app, "clerk", "hi").text == "hi paid a"


def test_a_crash_anywhere_repeats_no_finished_request_or_call():
    clerk = paying_clerk("a", "b")

    def check(run):
        assert 2 <= clerk.requests.total() <= 2 + repeats_allowed(run)
        (call,) = run.tool_calls
        paid = [effect.args[0] for effect in run.effects]
        assert all(order in paid for order in "ab" if f"paid {order}" in call["output"])
        assert call["output"].count("paid") + call["output"].count('"interrupted"') == 2

    report = crash_test(desk(clerk, **RERUN), "desk", ["go"], setup=clerk.requests.clear, check=check)
    cut_off = [run for run in report.crashed if run.crash.point == "side_effect"]
    assert cut_off and all("interrupted" in run.tool_calls[0]["output"] for run in cut_off)


def test_a_cut_off_call_marked_rerun_runs_again_with_the_same_step_keys():
    clerk = Clerk(("book", {}))
    reserve = side_effect(lambda key: "booked", key="key")

    @clerk.agent.tool_plain(metadata=RERUN)
    async def book() -> str:
        return await current().step("reserve", reserve)

    async def flow(me):
        return (await clerk.agent.run("trip")).output

    report = crash_test(workflow(flow), "flow", [Start()])
    assert {run.output for run in report.crashed} == {"trip booked"}


def test_a_person_rules_on_a_cut_off_call_marked_ask():
    clerk = paying_clerk("a", on_interrupt="ask")

    async def flow(me):
        return (await clerk.agent.run("refund")).output

    report = crash_test(workflow(flow), "flow", [Start()])
    outputs = {run.crash.point: run.output for run in report.crashed}
    assert (outputs["tool_call"], outputs["side_effect"]) == ("refund paid a", "refund It took effect.")
    assert all(len(run.effects) == 1 for run in report.crashed)


def test_a_tool_that_is_not_rerun_tells_the_model_what_had_been_done_in_it():
    report = crash_test(desk(paying_clerk("a")), "desk", ["go"])
    told = {str(run.crash): run.tool_calls[0].get("errorText", "") for run in report.crashed}
    assert (
        '"nestedCalls":[{"agent":"clerk","tool":"refund","status":"interrupted"}]' in told["side_effect #1"]
    )
    assert '"nestedCalls":[{"agent":"clerk","tool":"refund","status":"completed"}]' in told["tool_ran #1"]
    assert "interrupted" in told["step_result #1"] and "nestedCalls" not in told["step_result #1"]


def test_runs_in_sequence_keep_their_own_results():
    clerk, numbers = Clerk(("draw", {})), count()
    clerk.agent.tool_plain(lambda: next(numbers), name="draw")

    async def flow(me):
        outputs = [(await clerk.agent.run("same")).output for _ in range(2)]
        await me.wait_for("go")
        return outputs

    assert run_scenario(workflow(flow), "flow", [Start(), Event("go")]).output == ["same 0", "same 1"]


@pytest.mark.parametrize("differs", ["prompt", "deps"])
def test_parallel_runs_keep_their_results_and_effects_when_they_begin_in_another_order(differs):
    clerk, attempts, looked = Clerk(("look", {}), deps_type=str), count(), []

    @clerk.agent.tool
    async def look(ctx: RunContext[str]) -> str:
        looked.append(ctx.deps + ctx.prompt)
        return ctx.deps

    async def flow(me):
        order, turns = "ba" if next(attempts) else "ab", {name: asyncio.Event() for name in "ab"}
        turns[order[0]].set()

        async def branch(name):
            await turns[name].wait()
            prompt, deps = (name, "-") if differs == "prompt" else ("-", name)
            output = (await clerk.agent.run(prompt, deps=deps)).output
            async with me.edit_state() as state:
                state.setdefault("seen", []).append(name)
            turns[order[1]].set()
            return output.strip("- ")

        outputs = await asyncio.gather(branch("a"), branch("b"))
        await me.wait_for("go")
        return outputs

    run = run_scenario(workflow(flow), "flow", [Start(), Event("go")])
    assert (run.output, run.state, len(looked)) == (["a", "b"], {"seen": ["a", "b"]}, 2)


def test_a_deploy_may_add_a_step_and_a_run_in_front_of_a_finished_run():
    clerk, attempts = Clerk(), count()

    async def flow(me):
        is_deployed, outputs = next(attempts), []

        async def branch():
            if is_deployed:
                await me.step("new", lambda key: None)
                outputs.append((await clerk.agent.run("added")).output)
            outputs.append((await clerk.agent.run("old")).output)

        await asyncio.gather(branch())
        await me.wait_for("go")
        return outputs

    assert run_scenario(workflow(flow), "flow", [Start(), Event("go")]).output == ["added", "old"]
    assert clerk.requests == {"old": 1, "added": 1}


@pytest.mark.parametrize("run_id", [None, "refund"])
def test_a_changed_prompt_never_repeats_a_call(run_id):
    clerk, attempts = paying_clerk("a"), count()

    async def flow(me):
        try:
            output = (await clerk.agent.run(f"wording {next(attempts)}", run_id=run_id)).output
        except UserError as error:
            output = str(error)
        await me.wait_for("go")
        return output

    run = run_scenario(workflow(flow), "flow", [Start(), Event("go")])
    assert len(run.effects) == 1
    assert run.output == "wording 0 paid a" if run_id else 'pass `run_id="a name"`' in run.output


def test_a_replay_raises_the_error_that_a_tool_raised():
    clerk, calls = Clerk(("fail", {})), count()

    @clerk.agent.tool_plain
    async def fail() -> None:
        raise KeyError(next(calls))

    async def flow(me):
        with pytest.raises(KeyError) as raised:
            await clerk.agent.run("try")
        await me.wait_for("go")
        return raised.value.args

    assert run_scenario(workflow(flow), "flow", [Start(), Event("go")]).output == [0]


def test_a_nested_agents_tool_may_run_another_agent():
    inner, outer = paying_clerk("a"), Clerk(("delegate", {}))

    @outer.agent.tool_plain(metadata=RERUN)
    async def delegate() -> str:
        return (await inner.agent.run("inner")).output

    async def flow(me):
        return (await outer.agent.run("outer")).output

    def check(run):
        assert inner.requests.total() <= 2 + repeats_allowed(run)

    report = crash_test(workflow(flow), "flow", [Start()], setup=inner.requests.clear, check=check)
    assert report.clean.output == "outer inner paid a"


def test_what_could_not_be_stored_is_refused_with_the_cure():
    clerk = Clerk()

    async def flow(me):
        with pytest.raises(UserError, match="from another thread"):
            await asyncio.to_thread(asyncio.run, clerk.agent.run("hi"))
        with pytest.raises(UserError, match="Flue Workers"):
            await clerk.agent.run("hi", toolsets=[FunctionToolset([lambda: 1])])

    assert run_scenario(workflow(flow), "flow", Start()).outcome == "completed"
    assert not clerk.requests


def test_the_pause_between_polls_of_a_providers_job_parks_the_run():
    class Polled(FunctionModel):
        def continuation_delay(self, response):
            return 600

    polls = []

    async def poll(messages, info):
        polls.append(messages)
        is_first = len(messages) == 1
        return ModelResponse([], state="suspended") if is_first else ModelResponse([TextPart("ready")])

    agent = Agent(Polled(poll), name="batch", capabilities=[FlueDurability()])

    async def flow(me):
        return (await agent.run("hi")).output

    assert run_scenario(workflow(flow), "flow", Start()).waiting_for == ["batch"]
    polls.clear()
    assert run_scenario(workflow(flow), "flow", [Start(), Wait(601)]).output == "ready" and len(polls) == 2


def test_a_cancelled_run_does_not_resume_in_a_replay():
    clerk, calls, is_calling = Clerk(("look", {})), count(), asyncio.Event()

    @clerk.agent.tool_plain(metadata=RERUN)
    async def look() -> None:
        if next(calls) == 0:
            is_calling.set()
            await asyncio.Future()

    async def flow(me):
        run = asyncio.create_task(clerk.agent.run("hi"))
        await me.step("meanwhile", lambda key: is_calling.wait())
        # Time for a replay to finish the run, if it were to resume.
        await asyncio.wait([run], timeout=0.2)
        run.cancel()
        (ending,) = await asyncio.gather(run, return_exceptions=True)
        await me.wait_for("go")
        return type(ending).__name__

    run = run_scenario(workflow(flow), "flow", [Start(), Event("go")])
    assert (run.output, clerk.requests.total(), next(calls)) == ("CancelledError", 1, 1)


def test_a_run_that_is_left_early_is_replayed_as_far_as_it_went():
    clerk = paying_clerk("a")

    async def flow(me):
        async with clerk.agent.iter("refund") as run:
            async for node in run:
                if Agent.is_call_tools_node(node):
                    break
        await me.wait_for("go")
        return node.model_response.tool_calls[0].tool_name

    run = run_scenario(workflow(flow), "flow", [Start(), Event("go")])
    assert (run.output, run.effects, clerk.requests.total()) == ("refund", [], 1)
