"""Generated conversations, and an agent whose model acts them out from its history alone."""

import asyncio
import json
import re
from dataclasses import dataclass, field

from hypothesis import strategies as st
from pydantic_ai import Agent, ModelRequest, ModelResponse, ModelRetry, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import RetryPromptPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

from flue_workers import App, current

TOOLS = ("charge", "look_up", "wire", "refund", "explode", "nag", "missing", "delegate")


@dataclass(frozen=True)
class Step:
    """One model response. The last step of a prompt calls no tool."""

    thinks: bool
    words: int
    tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prompt:
    steps: tuple[Step, ...]
    when_busy: str

    def body(self, number):
        return json.dumps([number, [vars(step) for step in self.steps]])


_batches = st.lists(st.sampled_from(TOOLS), min_size=1, max_size=3).map(tuple)
_steps = st.builds(
    lambda calling, last: (*calling, last),
    st.lists(st.builds(Step, st.booleans(), st.integers(0, 2), _batches), max_size=2),
    st.builds(Step, st.booleans(), st.integers(1, 3)),
)
scenarios = st.lists(st.builds(Prompt, _steps, st.sampled_from(["join", "queue"])), min_size=1, max_size=2)


@dataclass
class Witness:
    #: The history that came with each model request.
    requests: list = field(default_factory=list)
    #: The call id of each run of a tool.
    runs: list = field(default_factory=list)


class NamedProvider(AbstractCapability):
    """Pydantic AI is stricter with a response that names its provider, as every real one does."""

    async def after_model_request(self, ctx, *, request_context, response):
        response.provider_name = "scripted"
        return response


def prompts_in(messages):
    """The number and steps of each scripted prompt, with the place of its message."""
    for at, message in enumerate(messages):
        for part in message.parts:
            if isinstance(part, UserPromptPart):
                for text in [part.content] if isinstance(part.content, str) else part.content:
                    if text.startswith("["):
                        yield at, *json.loads(text)


def make_app(witness):
    async def act(messages, _):
        witness.requests.append(list(messages))
        at, number, steps = list(prompts_in(messages))[-1]
        since = [message for message in messages[at:] if isinstance(message, ModelResponse)]
        turn = sum(bool(response.tool_calls) for response in since)
        step, name = Step(**steps[turn]), f"p{number}s{turn}"
        if step.thinks:
            yield {0: DeltaThinkingPart(content="Hmm.", signature="signed")}
        said = len(re.findall(name, "".join(response.text or "" for response in since)))
        if said == step.words and not step.tools:
            yield ""
        for word in range(said, step.words):
            yield f"{name}w{word} "
            await asyncio.sleep(0.003)  # Longer than the stream window, so that a step spans batches.
        task = {"agent": "helper", "task": Prompt((Step(False, 1),), "join").body(9)}
        for index, tool in enumerate(step.tools):
            arguments = json.dumps(task if tool == "delegate" else {})
            yield {index + 1: DeltaToolCall(tool, arguments, tool_call_id=f"{name}c{index}")}

    async def work(ctx: RunContext) -> str:
        witness.runs.append(ctx.tool_call_id)
        await current().emit("progress", ctx.tool_call_id)
        if ctx.tool_name == "explode":
            raise RuntimeError("It went wrong.")
        if ctx.tool_name == "nag":
            raise ModelRetry("Try something else.")
        return "done"

    agent = Agent(FunctionModel(stream_function=act), retries=20, capabilities=[NamedProvider()])
    for name in ("charge", "explode", "nag"):
        agent.tool(name=name)(work)
    agent.tool(name="look_up", metadata={"on_interrupt": "rerun"})(work)
    agent.tool(name="wire", metadata={"on_interrupt": "ask"})(work)
    agent.tool(name="refund", requires_approval=True)(work)
    app = App()
    app.agent("actor", agent, delegates=["helper"])
    app.agent("helper", agent, parents=["actor"])
    return app


def assert_valid(history):
    """What providers demand: each call is answered once and at once, and nothing is empty."""
    assert isinstance(history[0], ModelRequest) and isinstance(history[-1], ModelRequest)
    unanswered, used = set(), []
    for message in history:
        assert message.parts
        if isinstance(message, ModelResponse):
            assert not unanswered and (message.tool_calls or message.text.strip())
            used += [call.tool_call_id for call in message.tool_calls]
            unanswered = {call.tool_call_id for call in message.tool_calls}
        for part in message.parts:
            if isinstance(part, ToolReturnPart | RetryPromptPart) and part.tool_name:
                assert part.tool_call_id in unanswered
                unanswered.remove(part.tool_call_id)
            elif isinstance(part, UserPromptPart):
                assert not unanswered
    assert not unanswered and len(used) == len(set(used))
    numbers = [number for _, number, _ in prompts_in(history)]
    assert numbers == sorted(set(numbers)), "An input is repeated or out of order."
