"""Reads a request to Chat Completions."""

from typing import Annotated, Literal

from pydantic import Field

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

_KEEP_FOR = 3600


class TextPart(Body):
    type: Literal["text", "refusal"]
    text: str = ""


class ImageUrl(Body):
    url: str


class ImagePart(Body):
    type: Literal["image_url"]
    image_url: ImageUrl


class Audio(Body):
    data: str
    format: Literal["wav", "mp3"]


class AudioPart(Body):
    type: Literal["input_audio"]
    input_audio: Audio


class File(Body):
    file_data: str
    filename: str | None = None


class FilePart(Body):
    type: Literal["file"]
    file: File


class UserTurn(Body):
    role: Literal["user"]
    content: str | Items[Annotated[TextPart | ImagePart | AudioPart | FilePart, Field(discriminator="type")]]


class Function(Body):
    name: str
    arguments: str


class FunctionCall(Body):
    id: str
    function: Function


class OtherTurn(Body):
    role: Literal["system", "developer", "assistant", "tool"]
    content: str | Items[TextPart] | None = None
    tool_calls: Items[FunctionCall] | None = None
    tool_call_id: str = ""

    @property
    def text(self) -> str:
        content = self.content or ""
        return content if isinstance(content, str) else "\n\n".join(part.text for part in content)


class FunctionTool(Body):
    type: Literal["function"]
    function: ClientTool


class ResponseFormat(Body):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: OutputSchema = OutputSchema()


class StreamOptions(Body):
    include_usage: bool | None = None


class ChatCompletionBody(SharedFields):
    messages: Items[Annotated[UserTurn | OtherTurn, Field(discriminator="role")]]
    tools: Tools[FunctionTool] | None = None
    response_format: ResponseFormat | None = None
    stream_options: StreamOptions | None = None
    max_completion_tokens: int | None = Field(None, gt=0)
    max_tokens: int | None = Field(None, gt=0)
    stop: str | Items[str] | None = None
    seed: int | None = None
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    # An answer that ignored one of these would not be what was asked for.
    n: Literal[1] | None = None
    logprobs: Literal[False] | None = None
    modalities: Items[Literal["text"]] | None = None
    functions: object = None

    def call(self) -> Call:
        if self.functions:
            raise unsupported("functions", "Use `tools`.")
        call = Call(self, "chat", _KEEP_FOR)
        for message in self.messages:
            _add(call, message)
        named = self.tool_choice.get("function") if isinstance(self.tool_choice, dict) else None
        call.choose_tools(
            [tool.function for tool in self.tools or ()], isinstance(named, dict) and named.get("name")
        )
        if self.response_format and self.response_format.type != "text":
            call.output_schema = self.response_format.json_schema
        call.settings = {
            "max_tokens": self.max_completion_tokens or self.max_tokens,
            "stop_sequences": [self.stop] if isinstance(self.stop, str) else self.stop,
            "seed": self.seed,
            "presence_penalty": self.presence_penalty,
            "frequency_penalty": self.frequency_penalty,
        }
        return call


def _add(call: Call, message: UserTurn | OtherTurn) -> None:
    match message:
        case UserTurn():
            call.items.append(_content(message))
        case OtherTurn(role="assistant"):
            call.items.append(AssistantText(message.text))
            for made in message.tool_calls or ():
                call.items.append(ToolCall(made.id, made.function.name, made.function.arguments))
        case OtherTurn(role="tool"):
            call.items.append(
                ToolAnswer(message.tool_call_id, AnswerBody(approved=True, result=message.text))
            )
        case _:
            call.instructions.append(message.text)


def _content(message: UserTurn) -> UserContent:
    if isinstance(message.content, str):
        return UserContent([message.content])
    content = UserContent()
    for part in message.content:
        match part:
            case TextPart():
                content.texts.append(part.text)
            case ImagePart():
                content.add_file_at(part.image_url.url)
            case AudioPart(input_audio=audio):
                content.add_file(audio.data, "audio/wav" if audio.format == "wav" else "audio/mpeg")
            case FilePart():
                content.add_file(part.file.file_data, filename=part.file.filename)
    return content
