"""The protocol's objects. Fields that this version does not know are kept, in `model_extra`."""

import base64
import mimetypes
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field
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
    #: Set if the model stopped before it was done: "length" or "content_filter".
    finish_reason: str | None = None


class Delay(Wire):
    """Why a reply is waiting for its provider, and when the next try is due."""

    reason: str
    message: str
    tries: int
    seconds: float
    retry_at: datetime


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
    #: For a tool call: whether its approver changed `original_input` to `input`, or it was denied or expired.
    edited: bool = False
    original_input: Any = None
    denied: bool = False
    expired: bool = False


class Message(Wire):
    id: str
    role: Literal["user", "assistant", "system"]
    purpose: str
    display: str
    parts: list[Part]
    timestamp: datetime
    submission_id: str | None = None
    metadata: dict[str, Any] = {}
    #: It settled before its turn came, so the model never saw it.
    unanswered: bool = False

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

    @property
    def files(self) -> list[Part]:
        """Its file parts. A conversation's `attachment(part.id)` gives the bytes."""
        return [part for part in self.parts if part.type == "file"]

    @property
    def delay(self) -> Delay | None:
        """Set while the reply waits for its provider."""
        return Delay.model_validate(delay) if (delay := self.data.get("delay")) else None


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
    kind: Literal["approval", "result", "interrupted", "client"] = "approval"
    path: str | None = None
    submission_id: str | None = None
    asked_by: str | None = None
    expires_at: datetime | None = None
    metadata: dict[str, Any] = {}


class AnsweredApproval(Approval):
    """One entry of the audit trail. `input` is what the call was allowed to run with."""

    approved: bool
    by: str | None = None
    at: datetime | None = None
    reason: str | None = None
    result: Any = None
    edited: bool = False
    original_input: Any = None
    expired: bool = False


class ConversationSummary(Wire):
    path: str
    agent: str
    name: str
    uid: str
    title: str | None = None
    status: Literal["idle", "queued", "running", "waiting"]
    active_at: datetime


class ConversationPage(Wire):
    """The most recently active first. `next` is the cursor for more, if there are any."""

    conversations: list[ConversationSummary]
    next: str | None = None


class Schedule(Wire):
    id: str
    callback: str
    payload: Any = None
    next_at: datetime
    every: float | None = None
    cron: str | None = None
    timezone: str | None = None
    key: str | None = None


class BrowserToken(Wire):
    id: str
    token: str = Field(repr=False)
    expires_at: datetime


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

    @property
    def files(self) -> list[Part]:
        return self.message.files if self.message else []

    @property
    def finish_reason(self) -> str | None:
        """Set if the text is cut short: "length" or "content_filter"."""
        return self.settlement.finish_reason


@dataclass(frozen=True)
class Fork(Generic[C]):
    """A new branch. One that was made at a reply is answering afresh, as `submission_id`."""

    conversation: C
    uid: str
    submission_id: str | None


@dataclass(frozen=True)
class Attachment:
    """A file of any type to send with a message."""

    content: bytes = field(repr=False)
    media_type: str
    filename: str | None = None

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        path = Path(path)
        media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
        return cls(path.read_bytes(), media_type, path.name)

    def to_wire(self) -> dict[str, str]:
        # Flue's own server knows only the first two kinds.
        is_image, is_pdf = self.media_type.startswith("image/"), self.media_type == "application/pdf"
        return {
            "type": "image" if is_image else "document" if is_pdf else "file",
            "data": base64.b64encode(self.content).decode(),
            "mimeType": self.media_type,
            **({"filename": self.filename} if self.filename else {}),
        }
