"""What each tool takes: a message for an agent, and its input for a workflow."""

import inspect
from functools import cache
from typing import NamedTuple

import mcp_types as types
from pydantic import BaseModel, ConfigDict, Field, PydanticInvalidForJsonSchema

from flue_api.protocols.inputs import refusing_bad_input
from flue_workers.conversation.encoding import Json
from flue_workers.definition import AgentDefinition
from flue_workers.errors import invalid_request
from flue_workers.workflow import Workflow


class Arguments(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    message: str = Field(description="What to say to the agent.")
    conversation: str | None = Field(
        None,
        description="A name of your choice, or one from an earlier result. The agent remembers what was said "
        "under the same name. Leave it out to start afresh.",
    )


class ToolInput(NamedTuple):
    text: str
    options: Json
    conversation: str | None = None


@cache
def tool(agent: AgentDefinition) -> types.Tool:
    if workflow := agent.workflow:
        description = (
            inspect.getdoc(workflow.function) or f"Run the workflow {agent.name!r}, and get its result."
        )
        return types.Tool(name=agent.name, description=description, input_schema=_workflow_schema(workflow))
    own = agent.model_loop and agent.model_loop.description
    description = own or f"Send a message to the agent {agent.name!r}, and get its answer."
    return types.Tool(name=agent.name, description=description, input_schema=Arguments.model_json_schema())


def read_arguments(agent: AgentDefinition, given: Json) -> ToolInput:
    if (workflow := agent.workflow) is None:
        with refusing_bad_input():
            arguments = Arguments.model_validate(given)
        return ToolInput(arguments.message, {}, arguments.conversation)
    if _is_object(_input_schema(workflow)):
        return ToolInput("", {"input": given} if given or workflow.needs_input else {})
    if given.keys() - {"input"}:
        raise invalid_request(f"The workflow {agent.name!r} takes one argument, `input`.")
    return ToolInput("", given)


def _workflow_schema(workflow: Workflow) -> Json:
    """A tool's arguments are an object, so any other input becomes the one argument `input`."""
    if _is_object(schema := dict(_input_schema(workflow))):
        return schema
    definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    required = ["input"] if workflow.needs_input else []
    return {"type": "object", "properties": {"input": schema}, "required": required, **definitions}


def _input_schema(workflow: Workflow) -> Json:
    if workflow.input_adapter is None:
        return {"type": "object", "properties": {}}
    try:
        return workflow.input_adapter.json_schema()
    except PydanticInvalidForJsonSchema:
        return {}


def _is_object(schema: Json) -> bool:
    return schema.get("type") == "object"
