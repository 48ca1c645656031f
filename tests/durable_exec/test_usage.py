"""A nested agent's usage counts once, and a provider's outage only delays it."""

import pytest
from pydantic_ai import Agent, RunContext
from pydantic_ai.exceptions import ModelHTTPError

from flue_workers import App, current
from flue_workers.ledger.submissions import settling
from flue_workers.testing import Call, Event, Start, Wait, crash_test, run_scenario, script
from tests.durable_exec.helpers import RERUN, Clerk, paying_clerk, workflow


@pytest.fixture
def settled(monkeypatch):
    """What each submission has added to its tenant's totals."""
    spent, add = [], settling.usage.add_to_totals

    def add_and_note(tx, submission, usage):
        spent.append(usage)
        add(tx, submission, usage)

    monkeypatch.setattr(settling.usage, "add_to_totals", add_and_note)
    return spent


@pytest.mark.parametrize(("shares_counter", "metadata"), [(False, RERUN), (True, RERUN), (True, {})])
def test_usage_counts_once_wherever_a_crash_falls(settled, shares_counter, metadata):
    clerk, front, app = Clerk(), Agent(script(Call("delegate"), "Done.")), App()

    @front.tool(metadata=metadata)
    async def delegate(ctx: RunContext) -> str:
        return (await clerk.agent.run("hi", usage=ctx.usage if shares_counter else None)).output

    app.agent("desk", front, max_steps=4)

    def check(run):
        is_stored = metadata or str(run.crash) not in ("tool_call #1", "step_ran #1")
        spent = settled[-1]
        # A served response that was cut off adds an estimate of a few dozen tokens.
        counted = spent.requests - spent.estimated_requests, spent.input_tokens // 100
        assert counted == ((3, 1) if is_stored else (2, 0))

    crash_test(app, "desk", ["go"], check=check)
    assert (settled[0].requests, settled[0].input_tokens, settled[0].output_tokens) == (3, 102, 12)
    assert settled[0].cost == 0.25


def test_a_workflow_counts_it_once_across_replays(settled):
    clerk = paying_clerk("a")

    async def flow(me):
        await clerk.agent.run("refund")
        await me.wait_for("go")

    run_scenario(workflow(flow), "flow", [Start(), Event("go")])
    assert [(each.requests, each.tokens, each.cost) for each in settled] == [(2, 220, 0.5)]


def test_a_callback_counts_it_once_across_replays(settled):
    clerk, front, app = Clerk(), Agent(script(Call("remind"), "Done.")), App()
    served = app.agent("desk", front)

    @served.callback
    async def later(me):
        await clerk.agent.run("first")
        await me.sleep("rest", 60)
        await clerk.agent.run("second")

    @front.tool_plain
    async def remind() -> None:
        await current().schedule(later, delay=60)

    run_scenario(app, "desk", ["go", Wait(61), Wait(61)])
    assert (settled[-1].requests, settled[-1].tokens) == (2, 220)
    assert clerk.requests == {"first": 1, "second": 1}


@pytest.mark.parametrize("kind", ["flow", "desk"])
def test_a_budget_stops_a_nested_agent_and_fails_the_submission(kind):
    clerk, front, app = Clerk(), Agent(script(Call("delegate"), "Done.")), App()

    async def delegate() -> None:
        for number in range(10):
            await clerk.agent.run(str(number))

    @app.workflow("flow", max_tokens=250)
    async def flow(me):
        await me.step("all", lambda key: delegate(), retries=2)

    front.tool_plain(delegate)
    app.agent("desk", front, max_tokens=250)
    run = run_scenario(app, kind, Start() if kind == "flow" else "go")
    assert run.settlements[0]["error"]["type"] == "budget_exceeded"
    assert clerk.requests.total() == 3


def outage(clerk, requests, **options):
    clerk.errors += [ModelHTTPError(503, "m", headers={"retry-after": "100"}) for _ in range(requests)]
    app = App()

    @app.workflow("flow", **options)
    async def flow(me):
        return (await clerk.agent.run("hi")).output

    return app


def test_an_outage_parks_the_run_until_the_provider_is_back():
    clerk = Clerk()
    assert run_scenario(outage(clerk, 1), "flow", Start()).waiting_for == ["clerk: model request"]
    clerk.requests.clear()
    assert run_scenario(outage(clerk, 2), "flow", [Start(), Wait(130), Wait(130)]).output == "hi"
    assert clerk.requests.total() == 3


def test_an_outage_that_outlasts_retry_for_fails_the_run():
    clerk = Clerk()
    run = run_scenario(outage(clerk, 5, retry_for=150), "flow", [Start(), Wait(130)])
    assert "503" in run.settlements[0]["error"]["message"] and clerk.requests.total() == 2
