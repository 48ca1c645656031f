"""A served agent's durable operations are stored, and so is its token handler's decision."""

import pytest
from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, durable_operation
from pydantic_ai.models import ModelRequestContext

from flue_workers import App
from flue_workers.engine.durable.operations_engine import needs_engine
from flue_workers.testing import Approve, Call, crash_test, run_scenario, script
from tests.durable_exec.helpers import RERUN


class Audit(AbstractCapability):
    id = "audit"

    def __init__(self):
        self.recorded = []

    @durable_operation("record")
    async def record(self, ctx: RunContext, what: str) -> int:
        self.recorded.append(what)
        return len(self.recorded)

    async def before_run(self, ctx):
        await self.record(ctx, "run")

    @durable_operation("review")
    async def before_model_request(
        self, ctx: RunContext, request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self.recorded.append("request")
        return request_context


def audited(**tool_options):
    audit, app = Audit(), App()
    agent = Agent("test", capabilities=[audit])

    @agent.tool(**tool_options)
    async def look(ctx: RunContext) -> int:
        return await audit.record(ctx, "tool")

    app.agent("desk", agent)
    return audit, app


def test_a_finished_operation_does_not_run_again_after_a_crash():
    audit, app = audited(metadata=RERUN)

    def check(run):
        was_cut_off = run.crash is not None and run.crash.point == "step_ran"
        # Asking the model to continue a partial answer is a new request, with other messages.
        is_continued = str(run.crash) in ("response #2", "settlement #1")
        assert run.text == "Done." and 4 <= len(audit.recorded) <= 4 + was_cut_off + is_continued

    model = script(Call("look"), "Done.")
    crash_test(app, "desk", ["go"], model=model, setup=audit.recorded.clear, check=check)


def test_operations_run_once_across_an_approval_and_again_for_the_next_message():
    audit, app = audited(requires_approval=True)
    run_scenario(app, "desk", ["go", Approve("look"), "more"], model=script(Call("look"), "One.", "Two."))
    assert audit.recorded == ["run", "request", "tool", "request", "run", "request"]


@pytest.mark.parametrize("has_operations", [False, True])
def test_only_an_agent_with_operations_is_given_an_engine(has_operations):
    agent = Agent("test", capabilities=[Audit()] if has_operations else [])
    assert needs_engine(App().agent("desk", agent)) is has_operations


def test_a_decision_still_fits_after_a_crash_between_the_calls_that_it_approved():
    tokens, app = [], App()

    async def approve(ctx, requests, token):
        tokens.append(token)
        return requests.build_results(approve_all=True)

    agent = Agent("test", capabilities=[HandleDeferredToolCalls(approve)])

    @agent.tool_plain(requires_approval=True, sequential=True, metadata=RERUN)
    async def refund(order: str) -> str:
        return order

    def check(run):
        assert [call["output"] for call in run.tool_calls] == ["a", "b"]
        assert len(set(tokens)) == 1 and len(tokens) == 1 + (str(run.crash) == "step_ran #1")

    app.agent("desk", agent)
    model = script([Call("refund", order="a"), Call("refund", order="b")], "Done.")
    crash_test(app, "desk", ["go"], model=model, setup=tokens.clear, check=check)
