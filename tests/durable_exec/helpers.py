"""Scripted agents that count their requests, for the crash kit to play."""

from collections import Counter
from decimal import Decimal

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from flue_workers import App
from flue_workers.durable_exec import FlueDurability
from flue_workers.testing import Call, script, side_effect

RERUN = {"on_interrupt": "rerun"}


class Clerk:
    """An agent that makes `calls` in parallel, and then answers with its prompt and their results."""

    def __init__(self, *calls, capabilities=(), **options):
        self.requests = Counter()
        self.errors = []
        self._calls = calls
        self.model = FunctionModel(self._answer)
        self.agent = Agent(
            self.model, name="clerk", capabilities=[*capabilities, FlueDurability()], **options
        )

    async def _answer(self, messages, info):
        prompt = messages[0].parts[-1].content
        self.requests[prompt] += 1
        if self.errors:
            raise self.errors.pop()
        results = [str(part.content) for part in messages[-1].parts if isinstance(part, ToolReturnPart)]
        if self._calls and not results:
            parts = [ToolCallPart(tool, arguments) for tool, arguments in self._calls]
        else:
            parts = [TextPart(" ".join([prompt, *results]))]
        return ModelResponse(
            parts, usage=RequestUsage(input_tokens=100, output_tokens=10, cost=Decimal("0.25"))
        )


def repeats_allowed(run):
    """Work that a crash cut off, between its end and its record, is done again."""
    return int(run.crash is not None and run.crash.point in ("step_ran", "side_effect", "tool_call"))


@side_effect
def pay(order):
    return f"paid {order}"


def paying_clerk(*orders, **metadata):
    clerk = Clerk(*[("refund", {"order": order}) for order in orders])

    @clerk.agent.tool_plain(metadata=metadata)
    async def refund(order: str) -> str:
        return pay(order)

    return clerk


def desk(clerk, **metadata):
    """An app whose served agent runs the clerk in a tool."""
    front, app = Agent(script(Call("delegate"), "Done.")), App()

    @front.tool_plain(metadata=metadata)
    async def delegate() -> str:
        return (await clerk.agent.run("refund")).output

    app.agent("desk", front)
    return app


def workflow(function):
    app = App()
    app.workflow("flow")(function)
    return app
