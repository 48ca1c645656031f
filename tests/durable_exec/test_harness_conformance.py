"""The harness's larger suite. It runs only where a harness that has it is installed."""

import asyncio

import pytest
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

harness = pytest.importorskip("pydantic_ai_harness.conformance", reason="No harness with a conformance suite")

from pydantic_ai.durable_exec.conformance import Support  # noqa: E402
from pydantic_ai_harness.background_tools import BackgroundTools  # noqa: E402


class TestFlueDurability(harness.HarnessDurableEngineSuite):
    support = {  # noqa: RUF012
        "IPythonCodeMode": Support(
            "refused",
            "It refuses every engine.",
            match="`IPythonCodeMode` does not support durable execution",
        )
    }

    @pytest.fixture
    def engine(self, flue_engine):
        return flue_engine


async def test_a_background_result_is_replayed_no_earlier_than_it_came(flue_engine):
    requests, has_answered = [], asyncio.Event()

    async def answer(messages, info):
        requests.append(messages)
        if len(requests) == 1:
            return ModelResponse([ToolCallPart("slow", {})])
        has_answered.set()
        return ModelResponse([TextPart(f"answer {len(requests)}")])

    agent = Agent(FunctionModel(answer), name="a", capabilities=[BackgroundTools(), flue_engine.durability()])

    @agent.tool_plain(metadata={"background": True})
    async def slow() -> str:
        await has_answered.wait()
        return "ready"

    run = await flue_engine.run(agent, "go")
    assert (run.output, (await flue_engine.recover(run)).output, len(requests)) == ("answer 3", "answer 3", 3)
