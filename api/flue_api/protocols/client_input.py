"""What a client may add to a message besides its text. None of it has the authority of the agent's code."""

import copy
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_ai.exceptions import UserError

from flue_workers.conversation.encoding import Json, dumps, present, well_formed, well_formed_json
from flue_workers.definition import AgentDefinition
from flue_workers.engine.agent.client_options import structured_dict
from flue_workers.errors import invalid_request

MAX_TOOLS = 128
_MAX_SCHEMA_VALUES = 5000
_NAME = r"^[A-Za-z0-9_-]{1,64}$"


class ClientTool(BaseModel):
    """A tool that the client runs. The reply waits for its result."""

    model_config = ConfigDict(strict=True)

    name: str = Field(pattern=_NAME)
    description: str | None = None
    parameters: Json | None = None

    @field_validator("parameters")
    @classmethod
    def _takes_an_object(cls, schema: Json | None) -> Json | None:
        return schema and _object_schema(schema)

    def definition(self) -> Json:
        parameters = self.parameters or {"type": "object", "properties": {}}
        return {"name": self.name, "description": self.description or "", "parameters": parameters}


class OutputSchema(BaseModel):
    """The shape that the client wants the answer in."""

    model_config = ConfigDict(strict=True)

    name: str = Field("answer", pattern=_NAME)
    description: str | None = None
    json_schema: Json = Field({"type": "object"}, alias="schema")

    @field_validator("json_schema")
    @classmethod
    def _describes_an_object(cls, schema: Json) -> Json:
        return _object_schema(schema)

    def definition(self, agent: AgentDefinition) -> Json:
        if agent.model_loop is not None and agent.model_loop.output_type is not str:
            raise invalid_request(
                f"The agent {agent.name!r} has an output type of its own, which a request cannot replace.",
                "Leave the format out, and the answer is that type's JSON.",
            )
        asked = present(name=self.name, description=self.description, schema=self.json_schema)
        try:
            structured_dict(copy.deepcopy(asked))
        except (UserError, RecursionError) as error:
            raise invalid_request(f"The output's schema cannot be used: {str(error)[:400]}") from None
        return asked


def _object_schema(schema: Json) -> Json:
    if schema.get("type", "object") != "object":
        raise ValueError("the schema must describe an object")
    if next(islice(_expanded(schema), _MAX_SCHEMA_VALUES, None), None):
        raise ValueError(f"a schema has at most {_MAX_SCHEMA_VALUES} values, with each `$ref` written out")
    return {"type": "object"} | schema


def _expanded(schema: Json) -> Iterator[bool]:
    """Yields once for each value. Pydantic AI writes references out, which can double it at each level."""
    definitions = given if isinstance(given := schema.get("$defs"), dict) else {}
    pending: list[tuple[Any, frozenset[str]]] = [(schema, frozenset())]
    while pending:
        value, entered = pending.pop()
        yield True
        if isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
            if not reference.startswith("#"):
                raise ValueError(
                    "a `$ref` must point into the schema itself, since the server fetches nothing"
                )
            name = reference.removeprefix("#/$defs/")
            if name in definitions and name not in entered:
                pending.append((definitions[name], entered | {name}))
        if isinstance(value, dict | list):
            pending += ((item, entered) for item in (value.values() if isinstance(value, dict) else value))


def quoted(tag: str, content: Any, **attributes: str) -> str:
    """`content` as the model reads it in the user's turn. It cannot close its own tag."""
    text = content if isinstance(content, str) else dumps(content)
    opening = "".join([tag, *(f" {name}={quoteattr(value)}" for name, value in attributes.items())])
    return well_formed(f"<{opening}>\n{escape(text)}\n</{tag}>")


def message_options(*, preamble: Sequence[str] = (), tools: Sequence[ClientTool] = (), **more: Any) -> Json:
    """The `options` of a stored message, with nothing for what is empty."""
    if len({tool.name for tool in tools}) < len(tools):
        raise invalid_request("Two of the request's tools have the same name.")
    options = {"preamble": "\n".join(preamble), "tools": [tool.definition() for tool in tools], **more}
    given: Json = well_formed_json({name: value for name, value in options.items() if value})
    return given
