"""Where Pydantic AI hands its units to this engine."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BoundDurableOperation,
    CapabilityOperationId,
    DurabilityEngineSpec,
    DurableOperation,
    DurableOperationId,
    JournalCallableOperationBackend,
    RoleBasedOperationConfig,
)

SPEC = DurabilityEngineSpec(
    engine_name="Flue Workers",
    durable_unit_noun="step",
    durable_container_noun="workflow, callback or tool",
    codec=JSON_CODEC,
    toolset_lifecycles={"function": "enter-always", "mcp": "enter-in-durable-unit", "dynamic": "enter-never"},
    # Tools that are given to one run would not be stored, so a replay would call them again.
    unsupported_runtime_toolset_kinds=frozenset({"function", "mcp", "dynamic"}),
)
WORKSPACE = CapabilityOperationId("workspace", operation="call")


@dataclass(frozen=True)
class Unit:
    id: DurableOperationId
    name: str
    #: Does the work, and gives its result as JSON data.
    body: Callable[[], Awaitable[Any]]
    #: What it was called with. Their order depends on the kind of unit.
    inputs: tuple[Any, ...]

    @property
    def ctx(self) -> RunContext[Any] | None:
        return next((each for each in self.inputs if isinstance(each, RunContext)), None)

    @property
    def arguments(self) -> Any:
        """Those of a capability's operation."""
        return self.inputs[0] if self.id == WORKSPACE else self.inputs[1]


class Backend(JournalCallableOperationBackend[dict[str, Any]]):
    def __init__(
        self,
        agent_name: str,
        default_model_id: str | None,
        run: Callable[[Unit], Awaitable[Any]],
        bound: list[DurableOperationId] | None = None,
    ) -> None:
        """`bound` collects the ids of what the agent may ask to have run."""
        unconfigured = RoleBasedOperationConfig[dict[str, Any]](model={}, event={}, capability={}, tool={})
        super().__init__(agent_name=agent_name, default_model_id=default_model_id, config=unconfigured)
        self._run = run
        self._bound = bound

    def bind(self, operation: DurableOperation[Any, Any, Any]) -> BoundDurableOperation[Any, Any, Any]:
        if self._bound is not None:
            self._bound.append(operation.operation_id)
        return super().bind(operation)

    async def execute(
        self,
        *,
        operation_id: DurableOperationId,
        name: str,
        body: Callable[[], Awaitable[object]],
        cache_key: tuple[object, ...],
        config: dict[str, Any],
    ) -> object:
        return await self._run(Unit(operation_id, name, body, cache_key))
