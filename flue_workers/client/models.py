"""The protocol's objects. Fields that this version does not know are kept, in `model_extra`."""

import base64
import mimetypes
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Outcome = Literal["completed", "failed", "aborted"]
C = TypeVar("C")


class Wire(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, extra="allow", defer_build=True
    )


class Receipt(Wire):
    """Proof of admission. From here on, the submission settles exactly once."""

    submission_id: str
    stream_url: str
    offset: str
    uid: str
    deduplicated: bool = False


class SettlementError(Wire):
    type: str
    message: str
    details: str = ""
    meta: dict[str, Any] = {}


class Settlement(Wire):
    submission_id: str
    outcome: Outcome
    timestamp: datetime
    error: SettlementError | None = None
    answered_by_submission_id: str | None = None


class Part(Wire):
    """`type` is text, reasoning, file, dynamic-tool or data-NAME, and decides which fields are set."""

    type: str
    state: str | None = None
    text: str = ""
    data: Any = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    input: Any = None
    output: Any = None
    error_text: str | None = None
    id: str | None = None
    media_type: str | None = None
    filename: str | None = None


class Message(Wire):
    id: str
    role: Literal["user", "assistant", "system"]
    purpose: str
    display: str
    parts: list[Part]
    timestamp: datetime
    submission_id: str | None = None
    metadata: dict[str, Any] = {}

    @property
    def text(self) -> str:
        """Its text parts with a blank line between them, except where one was cut off and carried on."""
        cut_off = self.metadata.get("cutOff", {})
        texts = [(part.text, str(at) in cut_off) for at, part in enumerate(self.parts) if part.type == "text"]
        pieces = [piece for text, goes_on in texts for piece in (text, "" if goes_on else "\n\n")]
        return "".join(pieces[:-1])

    @property
    def data(self) -> dict[str, Any]:
        """Its data parts, by name."""
        return {
            part.type.removeprefix("data-"): part.data for part in self.parts if part.type.startswith("data-")
        }


class Page(Wire):
    """Messages, oldest first. `before` is the cursor for older ones, if a limit left any out."""

    messages: list[Message]
    before: str | None = None


class Snapshot(Page):
    conversation_id: str
    offset: str
    settlements: list[Settlement]

    def settlement(self, submission_id: str) -> Settlement | None:
        return next((found for found in self.settlements if found.submission_id == submission_id), None)


class Attempt(Wire):
    number: int
    worker: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    reason: str | None = None


class Submission(Wire):
    submission_id: str
    status: Literal["queued", "running", "waiting", "settled"]
    outcome: Outcome | None = None
    attempts: list[Attempt] = []


class Approval(Wire):
    """A tool call that waits for a person: for consent, for its result, or for leave to run again."""

    tool_call_id: str
    tool_name: str
    input: Any = None
    kind: Literal["approval", "result", "interrupted"] = "approval"
    path: str | None = None
    submission_id: str | None = None


@dataclass(frozen=True)
class Reply:
    """How a submission ended, and the response to it. There is no `message` if none began."""

    settlement: Settlement
    message: Message | None

    @property
    def text(self) -> str:
        return self.message.text if self.message else ""

    @property
    def data(self) -> dict[str, Any]:
        return self.message.data if self.message else {}

    @property
    def output(self) -> Any:
        """The structured output, as JSON values, of an agent that has an output type."""
        return self.data.get("output")


@dataclass(frozen=True)
class Fork(Generic[C]):
    """A new branch. One that was made at a reply is answering afresh, as `submission_id`."""

    conversation: C
    uid: str
    submission_id: str | None


@dataclass(frozen=True)
class Attachment:
    """An image or a PDF to send with a message."""

    content: bytes = field(repr=False)
    media_type: str
    filename: str | None = None

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        path = Path(path)
        if not (media_type := mimetypes.guess_type(path.name)[0]):
            raise ValueError(
                f"Cannot tell the media type of {path.name}. Use Attachment(content, media_type)."
            )
        return cls(path.read_bytes(), media_type, path.name)

    def to_wire(self) -> dict[str, str]:
        return {
            "type": "image" if self.media_type.startswith("image/") else "document",
            "data": base64.b64encode(self.content).decode(),
            "mimeType": self.media_type,
            **({"filename": self.filename} if self.filename else {}),
        }
