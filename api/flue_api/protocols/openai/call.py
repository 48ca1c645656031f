"""What a request to either of the two APIs asks for, and the fields that they share."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field

from flue_api.answering import AnswerBody
from flue_api.protocols.catalog import root_agents
from flue_api.protocols.client_input import MAX_TOOLS, ClientTool, OutputSchema
from flue_api.protocols.inputs import UserContent
from flue_workers.conversation.encoding import Json
from flue_workers.definition import AgentDefinition
from flue_workers.errors import Refusal

T = TypeVar("T")
#: Checking stops at the first bad item, so that a long list is refused quickly.
Items = Annotated[list[T], Field(max_length=5000, fail_fast=True)]
Tools = Annotated[list[T], Field(max_length=MAX_TOOLS, fail_fast=True)]


class Body(BaseModel):
    """OpenAI's request types are `TypedDict`s of lazy iterables, which check nothing until they are read."""

    model_config = ConfigDict(strict=True)


class SharedFields(Body):
    model: str = Field(description="The agent's name.")
    stream: bool | None = None
    store: bool | None = Field(None, description="With false, the call is deleted once it is answered.")
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    tool_choice: str | Json | None = None
    context: Any = Field(None, description="The message's `context`, which tools read as `me.context`.")


@dataclass
class AssistantText:
    text: str


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass
class ToolAnswer:
    """The result of one of the client's tools, or its decision on an approval."""

    id: str
    answer: AnswerBody


Item = UserContent | AssistantText | ToolCall | ToolAnswer


@dataclass
class Call:
    fields: SharedFields
    api: Literal["chat", "responses"]
    #: Seconds for which a conversation that this call creates is kept after its last reply.
    keep_for: float
    items: list[Item] = field(default_factory=list)
    instructions: list[str] = field(default_factory=list)
    tools: list[ClientTool] = field(default_factory=list)
    output_schema: OutputSchema | None = None
    #: Pydantic AI's model settings.
    settings: Json = field(default_factory=dict)
    previous_response_id: str | None = None
    conversation: str | None = None
    #: Stored with the message, because a response repeats much of its request.
    echo: Json = field(default_factory=dict)

    def choose_tools(self, tools: list[ClientTool], named: object) -> None:
        """`named` is the tool that `tool_choice` names, if any.

        The model is asked to call a required tool and is not forced, as it may need its own tools first.
        """
        choice = self.fields.tool_choice
        if isinstance(choice, dict):
            tools = [tool for tool in tools if tool.name == named]
            if not tools:
                raise unsupported("tool_choice", "It must name one of the request's functions.")
        elif choice not in (None, "none", "auto", "required"):
            raise unsupported("tool_choice", "Use `none`, `auto`, `required` or one function.")
        self.tools = [] if choice == "none" else tools
        if self.tools and choice not in (None, "auto"):
            names = ", ".join(tool.name for tool in self.tools)
            self.instructions.append(f"Call one of these tools before you answer: {names}.")


def unsupported(param: str, advice: str) -> Refusal:
    return Refusal(
        400, "unsupported_value", f"This `{param}` is not supported.", advice, meta={"param": param}
    )


def models(request: Request) -> dict[str, AgentDefinition]:
    return {name: agent for name, agent in root_agents(request).items() if agent.workflow is None}


def agent_named(request: Request, model: str) -> AgentDefinition:
    if (agent := (agents := models(request)).get(model)) is None:
        message = f"There is no model named {model[:80]!r}."
        details = f"`model` is an agent's name: {', '.join(agents)}."
        raise Refusal(404, "model_not_found", message, details, meta={"param": "model"})
    return agent
