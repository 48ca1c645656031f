"""The tool through which a model hands a task to a child."""

from functools import cache
from typing import Any

from pydantic_ai import FunctionToolset, Tool
from pydantic_ai.exceptions import CallDeferred, ModelRetry

from flue_workers.app import App
from flue_workers.definition import AgentDefinition

#: The key under which a deferred call's metadata says what to delegate.
DELEGATION = "flue.delegation"


@cache
def delegation_toolset(app: App, parent: AgentDefinition) -> FunctionToolset[Any]:
    async def delegate(agent: str = "", task: str = "", **_: Any) -> Any:
        if agent not in parent.delegates or not isinstance(task, str) or not task.strip():
            raise ModelRetry(f"Give a `task` as text, and an `agent` from: {', '.join(parent.delegates)}.")
        raise CallDeferred({DELEGATION: {"agent": agent, "task": task}})

    listing = "\n".join(f"- {name}: {_purpose(app, name)}".removesuffix(": ") for name in parent.delegates)
    tool = Tool.from_schema(
        delegate,
        name="delegate",
        description="Hand a task to a helper agent and get its answer. The helper sees only the task, "
        f"so make it complete. Several calls in one response run in parallel. Agents:\n{listing}",
        json_schema={
            "type": "object",
            "properties": {
                "agent": {"type": "string", "enum": list(parent.delegates)},
                "task": {"type": "string"},
            },
            "required": ["agent", "task"],
            "additionalProperties": False,
        },
    )
    # It only asks to wait. The child is made by the transaction that parks the parent.
    tool.metadata = {"on_interrupt": "rerun"}
    return FunctionToolset([tool])


def _purpose(app: App, name: str) -> str:
    loop = app.agents[name].model_loop
    return (loop.description if loop else None) or ""
