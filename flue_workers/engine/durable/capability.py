"""`FlueDurability`: stores the units of an agent that runs inside a tool, a callback or a workflow."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent, AgentRunResult
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, CombinedCapability
from pydantic_ai.capabilities.abstract import ValidatedToolArgs, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.durable_exec import (
    BaseDurabilityCapability,
    CapabilityOperationId,
    ModelCompactMessagesId,
    ModelRequestId,
    ToolsetCallToolId,
    conversation_id_from_run_id,
    external_event_scope,
    replay_scope,
)
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.tools import AgentDepsT, ToolDefinition

from flue_workers.engine.durable import model_requests, operations, records, tool_calls
from flue_workers.engine.durable.backend import SPEC, WORKSPACE, Backend, Unit
from flue_workers.engine.durable.digests import digest
from flue_workers.engine.durable.events import EventWaiter
from flue_workers.engine.durable.runs import DEFAULT_ID_PREFIX, NestedRun, begin_run, current_run
from flue_workers.engine.instance.scope import Scope, running_scope
from flue_workers.engine.workflows import timers

log = logging.getLogger(__name__)

T = TypeVar("T")

#: The agent whose run began outside any scope, as a served one's does. Its tools then run inside scopes.
_plain_agent: ContextVar[object] = ContextVar("plain_agent", default=None)


class FlueDurability(BaseDurabilityCapability[AgentDepsT]):
    """Stores an agent's model requests, tool calls and durable operations as steps, and counts its usage.

    It acts when a tool, a callback or a workflow runs the agent. Anywhere else the agent runs plainly.
    The agent needs a `name`.
    """

    engine_spec = SPEC

    @property
    def in_durable_context(self) -> bool:
        return running_scope.get() is not None and _plain_agent.get() is not self.agent

    def for_agent(self, agent: AbstractAgent[AgentDepsT, Any]) -> AbstractCapability[AgentDepsT]:
        return CombinedCapability([_RunBoundary(self.name, agent), super().for_agent(agent)])

    def get_durable_operation_backend(self) -> Backend:
        return Backend(self.name, self.default_model_id, self._run_unit)

    def get_default_run_id(self) -> str | None:
        if (scope := running_scope.get()) is None:
            return None
        run_id = DEFAULT_ID_PREFIX + scope.keys.of_effect("run id", self.name)
        # This hook and the next are the ones that run in the caller's own task.
        scope.branches.enter()
        return run_id

    def get_default_conversation_id(self, run_id: str) -> str | None:
        if (scope := running_scope.get()) is None:
            return None
        scope.branches.enter()
        # Other workflows give their runs the same names.
        return conversation_id_from_run_id(scope.keys.of_name(run_id))

    def external_event_waiter(self) -> EventWaiter:
        return EventWaiter()

    async def durable_sleep(self, seconds: float) -> None:
        scope, run = self._place()
        await scope.load()
        await timers.pause(scope, scope.keys.next("pause", run.key), self.name, max(seconds, 0))

    def get_wrapper_model(self, model: Model) -> Model | None:
        guard = model_requests.current_guard.get()
        return guard.around(model) if guard else None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[AgentDepsT],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        with _setting(tool_calls.current_call, (call, tool_def)):
            return await super().wrap_tool_execute(
                ctx, call=call, tool_def=tool_def, args=args, handler=handler
            )

    def _place(self) -> tuple[Scope, NestedRun]:
        scope = running_scope.get()
        assert scope is not None
        # A capability may call an operation while the run is still being set up.
        return scope, current_run.get() or NestedRun(self.name, self.name)

    async def _run_unit(self, unit: Unit) -> Any:
        """No key depends on the order in which parallel units begin."""
        (scope, run), ctx = self._place(), unit.ctx
        where = (run.key, *((ctx.run_step, ctx.tool_call_id) if ctx else ()))
        match unit.id:
            case ModelRequestId():
                run.begin_request()
                # Without the model's name, so that a deploy may change the model under a run.
                key = records.next_key(scope, *where, "request")
                return await model_requests.request(scope, key, f"{self.name}: model request", unit)
            case ModelCompactMessagesId():
                key = records.next_key(scope, *where, "compaction")
                return await model_requests.request(scope, key, f"{self.name}: compaction", unit)
            case ToolsetCallToolId():
                key = records.next_key(scope, *where, "call", unit.inputs[0])
                return await tool_calls.call_tool(scope, run, key, unit)
            case CapabilityOperationId():
                # Only its plain arguments: messages and the like may differ a little in a replay.
                arguments = digest(unit.arguments, depth=3 if unit.id == WORKSPACE else 1)
                key = records.next_key(scope, *where, unit.name, arguments)
            case _:
                key = records.next_key(scope, *where, unit.name)
        return await operations.operate(scope, key, unit.name.replace("__", ": ", 1), unit)


class _RunBoundary(AbstractCapability[Any]):
    """Begins the run outside the agent's other capabilities, since their `wrap_run` may call operations."""

    def __init__(self, name: str, agent: AbstractAgent[Any, Any]) -> None:
        self._name = name or agent.name or ""
        self._agent = agent

    def __eq__(self, other: object) -> bool:
        return self is other

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if (scope := running_scope.get()) is None:
            with _setting(_plain_agent, self._agent):
                return await handler()
        if scope.loop is not asyncio.get_running_loop():
            raise UserError(
                f"The agent {self._name!r} cannot store its steps from another thread. "
                "Call `await agent.run()` from an `async def` function."
            )
        if not scope.may_wait:
            _warn_of_no_rerun(self._name)
        run = await begin_run(scope, self._name, ctx)
        # Pydantic AI gives `wrap_run` a task of its own, which waits for the caller's.
        scope.activity.ignore_current_task()
        with (
            _setting(_plain_agent, None),
            _setting(current_run, run),
            external_event_scope(EventWaiter()),
            replay_scope(),
        ):
            # A tool's run may also be cancelled by the model loop, and must then resume.
            async with (
                scope.cancellations.recording(run.key, self._name) if scope.is_workflow else nullcontext()
            ):
                result = await handler()
                await scope.cancellations.hold_if_cancelled(run.key)
                return result


@cache
def _warn_of_no_rerun(agent: str) -> None:
    log.warning('The agent %s will not resume after a crash: its tool lacks on_interrupt="rerun".', agent)


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
