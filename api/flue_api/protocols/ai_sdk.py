"""The Vercel AI SDK's UI message stream protocol."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_ai import AgentRunResultEvent
from pydantic_ai.ui.vercel_ai import VercelAIAdapter, VercelAIEventStream
from pydantic_ai.ui.vercel_ai.request_types import FileUIPart, TextUIPart, UIMessage
from pydantic_ai.ui.vercel_ai.response_types import (
    BaseChunk,
    DataChunk,
    StartChunk,
    ToolApprovalRequestChunk,
)

from flue_api.protocols import turns
from flue_api.protocols.narrator import Data, Narrator
from flue_api.protocols.parts import TOOL, awaiting_approval, visible, was_denied
from flue_api.protocols.reply_stream import View
from flue_api.protocols.turns import RunBody, Turn, UserInput
from flue_workers.conversation.encoding import Json, dumps, loads, present
from flue_workers.errors import invalid_request

_SDK_VERSION: Literal[6] = 6
_ANSWER_FIELDS = ("type", "toolName", "toolCallId", "state", "input", "approval")


def parse(body: RunBody) -> tuple[Turn, "Client"]:
    fields = body.model_extra or {}
    named = [each for each in body.messages if each.get("id") == fields.get("messageId")]
    # Approvals may be answered on a reply that a later message has joined.
    is_answering = fields.get("trigger") != "regenerate-message" and named
    last = (named if is_answering else body.messages)[-1:]
    if not last or not isinstance(parts := last[0].get("parts"), list):
        raise invalid_request("`messages` must end with a message that has `parts`.")
    calls = [part for part in parts if isinstance(part, dict) and isinstance(part.get("toolCallId"), str)]
    if last[0].get("role") == "assistant":
        # The library refuses fields that it does not know, so it is shown only those that matter.
        answered = [call for call in calls if call.get("state") == "approval-responded"]
        parts = [{key: call[key] for key in _ANSWER_FIELDS if key in call} for call in answered]
    message = {"id": last[0].get("id"), "role": last[0].get("role"), "parts": parts}
    with turns.refusing_bad_input():
        run = VercelAIAdapter.build_run_input(
            dumps({"trigger": "submit-message", "id": "", "messages": [message]}).encode()
        )
        adapter = VercelAIAdapter(turns.idle_agent(), run, sdk_version=_SDK_VERSION)
        answers = turns.answers_in(adapter.deferred_tool_results)
    if run.messages[0].role == "user":
        return Turn(_user_input(run.messages[0])), Client()
    if not answers:
        raise invalid_request("`messages` must end with a user message or with an answer to an approval.")
    return Turn(answers=answers), Client({call["toolCallId"] for call in calls})


def _user_input(message: UIMessage) -> UserInput:
    texts = [part.text for part in message.parts if isinstance(part, TextUIPart)]
    files = [turns.attachment_at(p.url, p.filename) for p in message.parts if isinstance(p, FileUIPart)]
    if len(texts) + len(files) < len(message.parts):
        raise invalid_request("A user message holds only text and file parts.")
    return UserInput(message.id, "\n\n".join(texts), files)


@dataclass
class Client:
    """A reply is told from its start under its stored id, which makes the client replace its own copy."""

    #: The calls in the copy that the client goes on writing to, if it is answering approvals.
    known_calls: set[str] = field(default_factory=set)

    def open(self, view: View, reply: Json | None, narrator: Narrator) -> Iterator[object]:
        if reply is not None:
            yield StartChunk(message_id=reply["id"])
            parts = reply["parts"]
            known = [at for at, part in enumerate(parts) if part.get("toolCallId") in self.known_calls]
            # Results may have come since, and one that is told twice does no harm.
            narrator.skip(parts[: max(known, default=-1) + 1], except_results=self.known_calls)

    def retract(self, view: View, reply: Json, narrator: Narrator) -> Iterator[object]:
        # The protocol cannot take text back.
        yield DataChunk(type="data-retracted", data={})
        narrator.retract(reply["parts"])


@dataclass
class Encoder(VercelAIEventStream[Any, Any]):
    sdk_version: Literal[5, 6, 7] = _SDK_VERSION

    async def before_stream(self) -> AsyncIterator[BaseChunk]:
        """The start waits for the reply's id. Without one, a resuming client would add an empty message."""
        return
        yield

    async def handle_event(self, event: Any) -> AsyncIterator[BaseChunk]:
        match event:
            case BaseChunk():
                yield event
            case Data(name, value):
                yield DataChunk(type=f"data-{name}", id=name, data=value)
            case AgentRunResultEvent(result=result):
                for call in result.output.approvals:
                    yield ToolApprovalRequestChunk(
                        approval_id=call.tool_call_id, tool_call_id=call.tool_call_id
                    )
            case _:
                async for chunk in super().handle_event(event):
                    yield chunk

    def encode_event(self, event: BaseChunk) -> str:
        # The library leaves nulls out, and the client refuses a chunk that lacks one of these.
        nulls = {name: None for name in ("data", "output") if getattr(event, name, True) is None}
        if nulls:
            return f"data: {dumps(loads(event.encode(self.sdk_version)) | nulls)}\n\n"
        return super().encode_event(event)


def stored_messages(messages: list[Json], url: str) -> list[Json]:
    """The transcript as `UIMessage`s, with the parts that streaming them would have built."""
    shown = []
    for message in visible(messages):
        asking = {call["toolCallId"] for call in awaiting_approval(message)}
        parts = [_stored_part(part, asking, url) for part in message["parts"]]
        shown.append({"id": message["id"], "role": message["role"], "parts": parts})
    return shown


def _stored_part(part: Json, asking: set[str], url: str) -> Json:
    if part["type"] == "file":
        source = f"{url}/attachments/{part['id']}"
        return present(type="file", mediaType=part["mediaType"], filename=part.get("filename"), url=source)
    if part["type"].startswith("data-"):
        return part | {"id": part["type"].removeprefix("data-")}
    if part["type"] != TOOL:
        return part
    call_id = part["toolCallId"]
    call = {"type": f"tool-{part['toolName']}", "toolCallId": call_id, "input": part["input"]}
    if call_id in asking:
        return call | {"state": "approval-requested", "approval": {"id": call_id}}
    if was_denied(part):
        return call | {"state": "output-denied", "approval": {"id": call_id, "approved": False}}
    return call | {key: part[key] for key in ("state", "output", "errorText") if key in part}
