"""The last capability of a run: it handles deferred calls and compaction if the agent's own do not."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.capabilities.compaction import CompactionRequest, CompactionResult
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults

from flue_workers.engine.agent.compaction import Summarizer
from flue_workers.engine.agent.deferrals import Deferrals


@dataclass
class LastResort(AbstractCapability[Any]):
    """One capability for both jobs, since each one costs a copy of the run's context at every hook."""

    deferrals: Deferrals
    summarizer: Summarizer

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        return await self.deferrals.resolve(requests)

    async def compact_history(
        self, ctx: RunContext[Any], request: CompactionRequest
    ) -> CompactionResult | None:
        return await self.summarizer.compact(request)
