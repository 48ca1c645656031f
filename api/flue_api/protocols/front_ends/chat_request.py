"""What a front end's request asks for. The history that it sends is never shown to the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from pydantic import Field

from flue_api.answering import AnswerBody
from flue_api.auth.targets import Target
from flue_api.http.models import Wire
from flue_api.protocols.client_input import ClientTool, message_options, quoted
from flue_api.protocols.inputs import UserContent
from flue_workers.conversation.encoding import Json
from flue_workers.errors import invalid_request
from flue_workers.ledger.submissions.admission import AdmitRequest

_MAX_PARTS = 256


class ChatBody(Wire, extra="allow"):
    """The protocol's own request body."""

    messages: list[dict[str, Any]] = Field(
        fail_fast=True, description="The user's messages at its end count."
    )

    def last_user_messages(self) -> list[Json]:
        return list(takewhile(lambda each: each.get("role") == "user", reversed(self.messages)))[::-1]


@dataclass(frozen=True)
class ChatMessage:
    #: Made by the client, or the ledger's if the client loaded the message from there.
    id: str
    content: UserContent
    metadata: Any = None
    data_parts: list[Json] = field(default_factory=list)


@dataclass
class ChatRequest:
    """With no message, answer or result, it only follows the conversation."""

    message: ChatMessage | None = None
    #: The user's messages just before it, by id. Each is read only if it turns out to be new.
    earlier: dict[str, Callable[[], ChatMessage]] = field(default_factory=dict)
    #: Decisions on approvals, by tool call id.
    answers: dict[str, AnswerBody] = field(default_factory=dict)
    #: Tools' results, by call id. Only one that a call to the client's own tool waits for is used.
    results: dict[str, AnswerBody] = field(default_factory=dict)
    #: The calls in the client's copy of a reply, if it goes on writing to that copy.
    known_calls: set[str] = field(default_factory=set)

    #: When a message that is stored already is to be answered again.
    redoes_always: bool = False
    redoes_if_edited: bool = False
    redoes_if_failed: bool = False
    #: The reply that the client wants replaced, if it names one.
    replaced_reply_id: str | None = None
    #: The same for a request that the network delivers twice, if the client sends any such thing.
    request_id: str | None = None

    tools: list[ClientTool] = field(default_factory=list)
    #: Quoted for the model, before the message.
    preamble: list[str] = field(default_factory=list)
    context: Any = None
    #: AG-UI's shared state.
    state: Any = None

    def admit_request(self, target: Target, message: ChatMessage, **fields: Any) -> AdmitRequest:
        is_last = self.message is not None and message.id == self.message.id
        data = [
            quoted("data", part["data"], name=part["type"].removeprefix("data-"))
            for part in message.data_parts
        ]
        options = message_options(
            preamble=[*(self.preamble if is_last else ()), *data],
            tools=self.tools,
            clientId=message.id,
            metadata=message.metadata,
            dataParts=message.data_parts,
            requestId=self.request_id,
        )
        return message.content.admit_request(target, options, context=self.context, **fields)


def check_length(given: Json, name: str, most: int = _MAX_PARTS) -> None:
    """The protocols' own types would check every item of a long list, and report on each."""
    if isinstance(items := given.get(name), list | dict) and len(items) > most:
        raise invalid_request(f"`{name}` has at most {most} items.")


def tool_failure(error: str) -> AnswerBody:
    return AnswerBody(approved=False, reason=f"The client's tool failed: {error}"[:10_000])
