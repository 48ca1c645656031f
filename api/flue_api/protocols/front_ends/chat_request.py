"""What a front end's request asks for. The rest of the history that it sends is never read."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from flue_api.answering import AnswerBody
from flue_api.http.models import Wire
from flue_api.protocols.inputs import UserContent


class ChatBody(Wire, extra="allow"):
    """The protocol's own request body."""

    messages: list[dict[str, Any]] = Field(description="Only the newest counts.")


@dataclass(frozen=True)
class ChatMessage:
    #: Made by the client, or the ledger's if the client loaded the message from there.
    id: str
    content: UserContent


@dataclass(frozen=True)
class ChatRequest:
    """With neither a message nor answers, it only follows the conversation."""

    message: ChatMessage | None = None
    #: By tool call id.
    answers: dict[str, AnswerBody] = field(default_factory=dict)
