"""The AG-UI protocol."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

from ag_ui.core import (
    BaseEvent,
    CustomEvent,
    DataSource,
    MessagesSnapshotEvent,
    RunAgentInput,
    RunErrorEvent,
    TextInputContent,
    UrlSource,
    UserMessage,
)
from pydantic_ai.ui.ag_ui import AGUIAdapter, AGUIEventStream

from flue_api.protocols import turns
from flue_api.protocols.narrator import Data, Narrator
from flue_api.protocols.parts import TOOL, is_open, visible
from flue_api.protocols.reply_stream import ReplyFailed, View
from flue_api.protocols.turns import RunBody, Turn, UserInput
from flue_workers.conversation.encoding import Json, dumps, present
from flue_workers.errors import invalid_request

_READ_FIELDS = ("threadId", "runId", "protocolVersion", "resume")


def parse(body: RunBody) -> tuple[Turn, RunAgentInput]:
    fields = {name: value for name, value in (body.model_extra or {}).items() if name in _READ_FIELDS}
    new = [message for message in body.messages[-1:] if message.get("role") == "user"]
    with turns.refusing_bad_input():
        run = RunAgentInput.model_validate_json(dumps(fields | {"messages": new}))
        answers = turns.answers_in(AGUIAdapter(turns.idle_agent(), run).deferred_tool_results)
    message = next((_user_input(each) for each in run.messages if isinstance(each, UserMessage)), None)
    return Turn(message, answers), run


def _user_input(message: UserMessage) -> UserInput:
    if isinstance(message.content, str):
        return UserInput(message.id, message.content, [])
    texts, files = [], []
    for part in message.content:
        if isinstance(part, TextInputContent):
            texts.append(part.text)
            continue
        filename = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
        match part.source:
            case DataSource(value=data, mime_type=media_type):
                files.append(turns.attachment(media_type, data, filename))
            case UrlSource(value=url):
                files.append(turns.attachment_at(url, filename))
            case _:
                raise invalid_request("An attachment's source must hold its data.")
    return UserInput(message.id, "\n\n".join(texts), files)


@dataclass
class Client:
    """A client that may already have part of the reply is first given the stored messages."""

    #: The instance's public URL.
    url: str
    #: The submission that this very request admitted, if it did nothing else.
    fresh: str | None

    def open(self, view: View, reply: Json | None, narrator: Narrator) -> Iterator[object]:
        if self.fresh is None or (reply is not None and reply["submissionId"] != self.fresh):
            yield self._snapshot(view, reply, narrator)

    def retract(self, view: View, reply: Json, narrator: Narrator) -> Iterator[object]:
        yield self._snapshot(view, reply, narrator)

    def _snapshot(self, view: View, reply: Json | None, narrator: Narrator) -> MessagesSnapshotEvent:
        messages = view.transcript.messages
        if reply is not None:
            parts = list(reply["parts"])
            if parts and parts[-1]["type"] == "text" and parts[-1]["state"] == "streaming":
                # Told from its start instead, so that it stays one message.
                parts.pop()
            narrator.skip(parts)
            messages = [each | {"parts": parts} if each["id"] == reply["id"] else each for each in messages]
        return MessagesSnapshotEvent.model_validate({"messages": _stored_messages(messages, self.url)})


@dataclass
class Encoder(AGUIEventStream[Any, Any]):
    async def handle_event(self, event: Any) -> AsyncIterator[BaseEvent]:
        match event:
            case BaseEvent():
                yield event
            case Data(name, value):
                yield CustomEvent(name=name, value=value)
            case _:
                async for each in super().handle_event(event):
                    yield each

    async def on_error(self, error: Exception) -> AsyncIterator[BaseEvent]:
        async for event in super().on_error(error):
            if isinstance(event, RunErrorEvent) and isinstance(error, ReplyFailed):
                event.code = error.type
            yield event


def _stored_messages(messages: list[Json], url: str) -> list[Json]:
    stored: list[Json] = []
    for message in visible(messages):
        if message["role"] == "user":
            content = [_content(part, url) for part in message["parts"]]
            plain = content[0]["text"] if len(content) == 1 else content
            stored.append({"id": message["id"], "role": "user", "content": plain})
        else:
            for at, part in enumerate(message["parts"]):
                stored += _reply_messages(f"{message['id']}.{at}", part)
    return stored


def _content(part: Json, url: str) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    return {
        "type": "image" if part["mediaType"].startswith("image/") else "document",
        "source": {"type": "url", "value": f"{url}/attachments/{part['id']}", "mimeType": part["mediaType"]},
        "metadata": present(filename=part.get("filename")),
    }


def _reply_messages(part_id: str, part: Json) -> Iterator[Json]:
    if part["type"] == "text":
        yield {"id": part_id, "role": "assistant", "content": part["text"]}
    elif part["type"] == "reasoning":
        yield {"id": part_id, "role": "reasoning", "content": part["text"]}
    elif part["type"] == TOOL:
        call_id, function = part["toolCallId"], {"name": part["toolName"], "arguments": dumps(part["input"])}
        calls = [{"id": call_id, "type": "function", "function": function}]
        yield {"id": part_id, "role": "assistant", "toolCalls": calls}
        if not is_open(part):
            output = part.get("errorText", part.get("output"))
            content = output if isinstance(output, str) else dumps(output)
            yield present(
                id=f"{part_id}.result",
                role="tool",
                toolCallId=call_id,
                content=content,
                error=part.get("errorText"),
            )
