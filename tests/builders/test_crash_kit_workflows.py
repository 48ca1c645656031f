"""The test kit on workflows."""

import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent

from flue_workers import App, Refusal
from flue_workers.testing import (
    CrashTestFailed,
    Event,
    Start,
    Wait,
    crash_test,
    run_scenario,
    script,
    side_effect,
)

send = side_effect(lambda text, key=None: "sent", key="key", name="send")
DAY = 86_400
app = App()
app.agent("writer", Agent())
MODELS = {"writer": script("A draft.")}


class Batch(BaseModel):
    names: list[str]


@app.workflow("campaign")
async def campaign(me, batch: Batch) -> dict:
    drafts = await me.map("writer", {name: f"Write to {name}." for name in batch.names})
    try:
        verdict, _ = await asyncio.gather(me.wait_for("verdict", timeout=2 * DAY), me.sleep("cool-off", DAY))
    except TimeoutError:
        return {"sent": 0}
    async with me.edit_state() as state:
        state["runs"] += 1
    for name in verdict:
        await me.step(f"send-{name}", lambda key, name=name: send(drafts[name], key))
    return {"sent": len(verdict)}


app.agents["campaign"].state = {"runs": 0}


@app.workflow("careless")
async def careless(me) -> None:
    send("Starting.")
    await me.step("work", lambda key: 1)


@app.workflow("every-minute", cron="* * * * *")
async def every_minute(me) -> None:
    send("Tick.")


START = Start(Batch(names=["ada", "bob"]))


def test_a_workflow_with_children_timers_and_events_survives_every_crash():
    def check(run):
        assert (run.output, run.state, len(run.effects)) == ({"sent": 2}, {"runs": 1}, 2)

    scenario = [START, Event("verdict", ["ada", "bob"]), Wait(DAY)]
    report = crash_test(app, "campaign", scenario, model=MODELS, check=check)
    assert {run.crash.point for run in report.crashed} >= {"parking", "response", "step_ran", "step_result"}


def test_an_effect_outside_a_step_is_caught():
    with pytest.raises(CrashTestFailed, match="The workflow careless made the side effect send happen twice"):
        crash_test(app, "careless", [Start()])


def test_a_run_shows_what_it_waits_for_until_the_time_is_up():
    waiting = run_scenario(app, "campaign", START, model=MODELS)
    assert (waiting.outcome, sorted(waiting.waiting_for)) == (None, ["cool-off", "verdict"])
    late = run_scenario(app, "campaign", [START, Wait(2 * DAY)], model=MODELS)
    assert (late.outcome, late.output, late.effects) == ("completed", {"sent": 0}, [])


def test_a_wrong_input_is_refused():
    with pytest.raises(Refusal, match="input"):
        run_scenario(app, "campaign", Start({"names": 7}))
