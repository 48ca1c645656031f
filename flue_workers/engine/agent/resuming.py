"""A reply is made of several runs if it waits or is cut off. Each counts on from the one before it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent, AgentRun, WrapperAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import UserContent
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RunUsage

from flue_workers.conversation.memory import Progress

Prompt = str | Sequence[UserContent] | None


def usage_so_far(progress: Progress) -> RunUsage:
    spent = progress.usage
    return RunUsage(
        requests=spent.requests,
        tool_calls=progress.tool_calls,
        input_tokens=spent.input_tokens,
        output_tokens=spent.output_tokens,
        cost=Decimal(str(spent.cost)) if spent.cost else None,
    )


def resumed(agent: AbstractAgent[Any, Any], progress: Progress, prompt: Prompt) -> AbstractAgent[Any, Any]:
    """The agent, with the `run_step` and the `prompt` that its code would see had the reply been one run.

    A wrapper would bypass an agent's own `run` method, so such an agent goes without.
    """
    asked = progress.prompt.content if progress.prompt else prompt
    is_plain = type(agent).run is AbstractAgent.run
    is_resumed = progress.responses or asked is not prompt
    return _Resumed(agent, progress.responses, asked) if is_resumed and is_plain else agent


def retry_counts(progress: Progress) -> list[AbstractCapability[Any]]:
    return [_RetryCounts(dict(progress.tool_retries))] if progress.tool_retries else []


class _Resumed(WrapperAgent[Any, Any]):
    def __init__(self, wrapped: AbstractAgent[Any, Any], run_step: int, prompt: Prompt) -> None:
        super().__init__(wrapped)
        self._run_step = run_step
        self._prompt = prompt

    @asynccontextmanager
    async def iter(self, *args: Any, **kwargs: Any) -> AsyncIterator[AgentRun[Any, Any]]:
        async with self.wrapped.iter(*args, **kwargs) as run:
            run.ctx.state.run_step = self._run_step
            run.ctx.deps.prompt = self._prompt
            yield run


@dataclass
class _RetryCounts(AbstractCapability[Any]):
    #: By tool name. Pydantic AI carries them from step to step once it has them.
    unrestored: dict[str, int]

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        ctx.retries.update(self.unrestored)
        self.unrestored.clear()
        return tool_defs
