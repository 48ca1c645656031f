"""The last capability of a run: it wraps the model innermost, and handles what the agent's own leave."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.capabilities.compaction import CompactionRequest, CompactionResult
from pydantic_ai.models import Model
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults

from flue_workers.engine.agent.compaction import compact
from flue_workers.engine.agent.deferrals import Deferrals
from flue_workers.engine.providers.guard import Guard


@dataclass
class LastResort(AbstractCapability[Any]):
    """One capability for three jobs, since each one costs a copy of the run's context at every hook."""

    deferrals: Deferrals
    guard: Guard

    def get_ordering(self) -> CapabilityOrdering:
        # After the agent's own innermost ones too, such as a handler that takes a resume token.
        return CapabilityOrdering(position="innermost")

    def get_wrapper_model(self, model: Model) -> Model:
        return self.guard.around(model)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        return await self.deferrals.resolve(ctx, requests)

    async def compact_history(
        self, ctx: RunContext[Any], request: CompactionRequest
    ) -> CompactionResult | None:
        return await compact(request, self.guard)
