"""A nested agent's tool calls. A finished one never runs again, and a cut-off one only if it may."""

from contextvars import ContextVar
from itertools import count
from typing import Any

from pydantic_ai.exceptions import SkipToolExecution, ToolFailed, UserError
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from flue_workers.conversation.closing import INTERRUPTED
from flue_workers.conversation.encoding import Json, dumps, jsonable
from flue_workers.conversation.waits import Call
from flue_workers.engine import crash_points
from flue_workers.engine.agent.tool_parts import shown_input
from flue_workers.engine.durable import records, spending
from flue_workers.engine.durable.backend import Unit
from flue_workers.engine.durable.runs import NestedRun, hold_if_cancelled
from flue_workers.engine.instance.scope import Scope, running_scope

_POLICIES = ("report", "rerun", "ask")

#: The call that is being executed, and its tool as the agent's capabilities have left it.
current_call: ContextVar[tuple[ToolCallPart, ToolDefinition]] = ContextVar("nested_call")


async def call_tool(scope: Scope, run: NestedRun, key: str, unit: Unit) -> Any:
    call, tool = current_call.get()
    name, policy = f"{run.agent}: {tool.name}", (tool.metadata or {}).get("on_interrupt", "report")
    if policy not in _POLICIES:
        raise ValueError(f"The on_interrupt of the tool {tool.name!r} is one of {_POLICIES}, not {policy!r}.")
    about = {"within": scope.call_id, "agent": run.agent, "tool": tool.name, "key": key}
    await scope.load()
    start = None if key in scope.log.steps else await _next_start(scope, key, call)

    async def produce() -> Json:
        if start is not None and policy != "rerun":
            await _refuse_repeat(scope, run, tool.name)
            # Stored first: after a crash, the replay must know that it may have run.
            await records.mark(scope, start, name, about | {"onInterrupt": policy})
            crash_points.reached("tool_call")
            if policy == "ask" and (own := running_scope.get()):
                # The crash kit rules on a cut-off call by what was done under the id in its request.
                own.call_id = start
        result = await unit.body()
        if (size := len(dumps(jsonable(result)))) > (limit := scope.host.max_step_bytes):
            raise ToolFailed(f"The tool ran, but its result is {size} bytes and the limit is {limit}.")
        return about | {"result": result, "afterRequest": run.requests}

    try:
        value = await records.stored(scope, key, name, produce, may_wait=policy == "rerun")
    except Exception as error:
        if start in scope.log.steps and key in scope.log.steps and not isinstance(error, ToolFailed):
            # A retry of the submission forgets the error, and must not think that the call was cut off.
            await records.mark(scope, f"{start}.failed", name)
        raise
    if value["afterRequest"] > run.requests:
        # It ran in the background. Given any earlier, its result would change the course of the run.
        with scope.host.waiter.busy():
            await run.reach_request(value["afterRequest"])
    return value["result"]


async def _next_start(scope: Scope, key: str, call: ToolCallPart) -> str:
    """The key that marks the call's next start. Raises what stands in for its result if it may not start."""
    starts = (f"{key}.start{number}" for number in count())
    while (started := scope.log.steps.get(start := next(starts))) is not None:
        if f"{start}.failed" not in scope.log.steps:
            if started.value["onInterrupt"] != "ask" or not scope.may_wait:
                raise ToolFailed(INTERRUPTED)
            await _have_rerun_allowed(scope, start, call)
    return start


async def _have_rerun_allowed(scope: Scope, start: str, call: ToolCallPart) -> None:
    if start not in scope.log.waits:
        await hold_if_cancelled(scope)
    timeout = spending.attempt_of(scope).definition.approval_timeout
    request = Call("interrupted", start, call.tool_name, shown_input(call), expires_after=timeout)
    (wait,) = await scope.wait([(request, None)])
    ruling = wait.answer or {}
    if ruling.get("approved"):
        return
    if "result" in ruling:
        raise SkipToolExecution(ruling["result"])
    reason = ruling.get("reason", "")
    raise ToolFailed(f"It was interrupted, and a person chose not to rerun it. {reason}".strip())


async def _refuse_repeat(scope: Scope, run: NestedRun, tool: str) -> None:
    """A run whose prompt has changed looks new. It must not do again what it did with its old prompt."""
    if run.place is None:
        return
    key = f"{run.place}.{dumps(tool)}"
    if (earlier := scope.log.steps.get(key)) is None:
        await records.mark(scope, key, run.agent, run.key)
    elif earlier.value not in scope.agent_runs:
        raise UserError(
            f"In an earlier attempt, the agent {run.agent!r} had another prompt here and called {tool!r}. "
            "Calling it now may repeat that. Build the prompt from the results of steps, or pass "
            '`run_id="a name"` so that the run is matched by name.'
        )
