"""Checks an approver's edit of a call's input, while a wrong one can still be refused."""

from pydantic import ValidationError
from pydantic_ai.toolsets import FunctionToolset

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.waits import Call
from flue_workers.definition import AgentDefinition
from flue_workers.engine.validation import validation_refusal


def check_edit(agent: AgentDefinition | None, call: Call, edited: Json) -> None:
    """Raises a 400 `Refusal` unless the tool would take `edited`."""
    if call.input_schema is not None:
        _check_schema(call.input_schema, edited)
    # A function's annotations can hold validators, which its schema does not show.
    for toolset in agent.model_loop.toolsets if agent and agent.model_loop else ():
        if isinstance(toolset, FunctionToolset) and (tool := toolset.tools.get(call.tool_name)):
            try:
                tool.function_schema.validator.validate_python(edited)
            except ValidationError as error:
                raise validation_refusal(error.errors(), "input") from None


def _check_schema(schema: Json, edited: Json) -> None:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # An empty registry, or a `$ref` in an MCP tool's schema could make this process fetch a URL.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    if error := next(validator.iter_errors(edited), None):
        raise validation_refusal([{"type": "schema", "loc": error.path, "msg": error.message}], "input")
