"""An engine that is handed only `@durable_operation`s. A served agent's stream holds all the rest."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent, AgentRunResult
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.capabilities.abstract import AgentNode, WrapModelRequestHandler, WrapRunHandler
from pydantic_ai.durable_exec import BaseDurabilityCapability, DurableOperationId
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.wrapper import WrapperModel

from flue_workers.definition import AgentDefinition
from flue_workers.engine.durable import internals
from flue_workers.engine.durable.backend import SPEC, WORKSPACE, Backend, Unit
from flue_workers.engine.durable.events import EventWaiter

log = logging.getLogger(__name__)


class OperationsEngine(internals.EngineWithoutToolsets):
    """Made for one run. It gives `run` each operation, with the kind of node that the run is in, if any."""

    engine_spec = replace(SPEC, unsupported_runtime_toolset_kinds=frozenset())

    def __init__(self, run: Callable[[Unit, str | None], Awaitable[Any]], waiter: EventWaiter) -> None:
        super().__init__(name="served")
        self.operation_ids: list[DurableOperationId] = []
        self._run = run
        self._waiter = waiter
        self._has_begun = False
        self._node: str | None = None

    @property
    def in_durable_context(self) -> bool:
        # While a run is set up, this would make Pydantic AI refuse or rewrap what only a replay cannot use.
        return self._has_begun

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    def get_durable_operation_backend(self) -> Backend:
        return Backend(self.name, None, lambda unit: self._run(unit, self._node), self.operation_ids)

    def external_event_waiter(self) -> EventWaiter:
        return self._waiter

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        self._has_begun = True
        self._register(ctx.model)
        return await handler()

    async def before_node_run(self, ctx: RunContext[Any], *, node: "AgentNode[Any]") -> "AgentNode[Any]":
        self._node = type(node).__name__
        return node

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        self._register(ctx.model)
        return await handler(request_context)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return request_context

    def _register(self, model: object) -> None:
        """An operation is given its model by id, and a capability or a test may have swapped the model."""
        while isinstance(model, WrapperModel):
            model = model.wrapped
        if isinstance(model, Model):
            internals.register_model(self, f"served {model.model_id}", model)


@cache
def needs_engine(definition: AgentDefinition) -> bool:
    """Whether the agent has operations, and can be given an engine for them."""
    agent, trial = definition.model_loop, OperationsEngine(lambda unit, node: unit.body(), EventWaiter())
    assert agent is not None
    try:
        trial.for_agent(agent)
    except UserError as error:
        obstacle: str | None = str(error)
    else:
        if all(each == WORKSPACE for each in trial.operation_ids):
            return False
        obstacle = _obstacle(agent)
    # An agent with no model runs only in a test that supplies one.
    if obstacle and (agent.model is not None or trial.operation_ids):
        log.warning("The durable operations of the agent %s are not stored. %s", definition.name, obstacle)
    return not obstacle


def _obstacle(agent: AbstractAgent[Any, Any]) -> str | None:
    capabilities: list[AbstractCapability[Any]] = []
    agent.root_capability.apply(capabilities.append)
    for each in capabilities:
        if isinstance(each, BaseDurabilityCapability) or each.durable_unsupported_reason(SPEC):
            return f"Pydantic AI allows no engine beside its capability {type(each).__name__}."
    return None
