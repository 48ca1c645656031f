"""Reads a request to the Responses API."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from flue_api.answering import AnswerBody
from flue_api.protocols.client_input import ClientTool, OutputSchema
from flue_api.protocols.inputs import UserContent
from flue_api.protocols.openai.call import (
    AssistantText,
    Body,
    Call,
    Items,
    SharedFields,
    ToolAnswer,
    ToolCall,
    Tools,
    unsupported,
)
from flue_workers.conversation.encoding import present

_KEEP_FOR = 30 * 86_400


class TextPart(Body):
    type: Literal["input_text", "output_text", "refusal"]
    text: str = ""


class ImagePart(Body):
    type: Literal["input_image"]
    image_url: str


class FilePart(Body):
    type: Literal["input_file"]
    file_data: str
    filename: str | None = None


class MessageItem(Body):
    role: Literal["user", "assistant", "system", "developer"]
    content: str | Items[Annotated[TextPart | ImagePart | FilePart, Field(discriminator="type")]]


class FunctionCallItem(Body):
    call_id: str
    name: str
    arguments: str


class FunctionOutputItem(Body):
    call_id: str
    output: str | Items[TextPart]


class ApprovalResponseItem(Body):
    approval_request_id: str
    approve: bool
    reason: str | None = Field(None, max_length=10_000)


class ReturnedItem(Body):
    """An item of an earlier response that a client sends back, and that says nothing to the model."""


def _item_type(item: Any) -> object:
    return item.get("type", "message") if isinstance(item, dict) else None


InputItem = Annotated[
    Annotated[MessageItem, Tag("message")]
    | Annotated[FunctionCallItem, Tag("function_call")]
    | Annotated[FunctionOutputItem, Tag("function_call_output")]
    | Annotated[ApprovalResponseItem, Tag("mcp_approval_response")]
    | Annotated[ReturnedItem, Tag("mcp_approval_request")]
    | Annotated[ReturnedItem, Tag("reasoning")],
    Discriminator(_item_type),
]


class FunctionTool(ClientTool):
    type: Literal["function"]
    strict: bool | None = None


class TextFormat(OutputSchema):
    type: Literal["text", "json_object", "json_schema"]
    strict: bool | None = None


class TextOptions(Body):
    format: TextFormat | None = None


class ConversationReference(Body):
    id: str


class ResponseBody(SharedFields):
    input: Annotated[
        Annotated[str, Tag("text")] | Annotated[Items[InputItem], Tag("items")],
        Discriminator(lambda given: "text" if isinstance(given, str) else "items"),
    ] = Field(default_factory=list)
    instructions: str | None = None
    previous_response_id: str | None = None
    conversation: str | ConversationReference | None = Field(None, description="An instance's name.")
    background: bool | None = None
    tools: Tools[FunctionTool] | None = None
    text: TextOptions | None = None
    max_output_tokens: int | None = Field(None, gt=0)
    metadata: dict[str, Any] | None = Field(None, max_length=16)
    prompt: object = None

    def call(self) -> Call:
        conversation = self.conversation.id if isinstance(self.conversation, Body) else self.conversation
        self._check(conversation)
        call = Call(
            self,
            "responses",
            _KEEP_FOR,
            previous_response_id=self.previous_response_id,
            conversation=conversation,
        )
        call.instructions.append(self.instructions or "")
        for item in (
            [MessageItem(role="user", content=self.input)] if isinstance(self.input, str) else self.input
        ):
            _add(call, item)
        call.choose_tools(
            list(self.tools or ()), isinstance(self.tool_choice, dict) and self.tool_choice.get("name")
        )
        text_format = self.text.format if self.text else None
        if text_format and text_format.type != "text":
            call.output_schema = text_format
        call.settings = {"max_tokens": self.max_output_tokens}
        repeated = ("instructions", "previous_response_id", "background", "tool_choice", "metadata")
        call.echo = present(
            **{
                name: getattr(self, name) for name in (*repeated, "temperature", "top_p", "max_output_tokens")
            },
            conversation=conversation and {"id": conversation},
            tools=self.tools and [tool.model_dump() for tool in self.tools],
            text=text_format and {"format": _repeated_format(text_format)},
        )
        return call

    def _check(self, conversation: str | None) -> None:
        if self.prompt is not None:
            raise unsupported("prompt", "The agent's own instructions take the place of a stored prompt.")
        if self.previous_response_id is not None and conversation is not None:
            raise unsupported("conversation", "Give it or `previous_response_id`, not both.")
        if self.store is False and (self.previous_response_id or conversation or self.background):
            advice = "`previous_response_id`, `conversation` and `background` all need a stored response."
            raise unsupported("store", advice)


def _repeated_format(given: TextFormat) -> dict[str, Any]:
    if given.type != "json_schema":
        return {"type": given.type}
    return given.model_dump(by_alias=True) | {"strict": bool(given.strict)}


def _add(call: Call, item: Body) -> None:
    match item:
        case MessageItem(role="user"):
            call.items.append(_content(item))
        case MessageItem(role="assistant"):
            call.items.append(AssistantText(_content(item).text))
        case MessageItem():
            call.instructions.append(_content(item).text)
        case FunctionCallItem():
            call.items.append(ToolCall(item.call_id, item.name, item.arguments))
        case FunctionOutputItem(output=output):
            result = output if isinstance(output, str) else "\n\n".join(part.text for part in output)
            call.items.append(ToolAnswer(item.call_id, AnswerBody(approved=True, result=result)))
        case ApprovalResponseItem():
            answer = AnswerBody(approved=item.approve, reason=None if item.approve else item.reason)
            call.items.append(ToolAnswer(item.approval_request_id, answer))
        case _:
            # It marks where the model's last turn ended.
            call.items.append(AssistantText(""))


def _content(item: MessageItem) -> UserContent:
    if isinstance(item.content, str):
        return UserContent([item.content])
    content = UserContent()
    for part in item.content:
        match part:
            case TextPart():
                content.texts.append(part.text)
            case ImagePart():
                content.add_file_at(part.image_url)
            case FilePart():
                content.add_file(part.file_data, filename=part.filename)
    return content
