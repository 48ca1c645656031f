"""The updates that `stream` yields, one class for each type, for use with `match`."""

from typing import Any, Literal

from flue_workers.client.models import Delay, Message, Settlement, Snapshot, Wire


class Position(Wire):
    batch: int
    index: int


class Chunk(Wire):
    """Types without a class of their own arrive as this one. `stream(chunk.cursor)` resumes after it."""

    type: str
    position: Position
    cursor: str


class Reset(Chunk):
    """The snapshot replaces everything seen so far."""

    snapshot: Snapshot


class MessageAppended(Chunk):
    message: Message


class MessageStarted(Chunk):
    message_id: str
    submission_id: str | None = None


class Delta(Chunk):
    message_id: str
    kind: Literal["text", "reasoning"]
    delta: str


class ToolInput(Chunk):
    message_id: str
    tool_call_id: str
    tool_name: str
    input: Any = None


class ToolOutput(Chunk):
    tool_call_id: str
    output: Any = None


class ToolError(Chunk):
    tool_call_id: str
    error_text: str


class DataPart(Chunk):
    message_id: str
    name: str
    data: Any = None

    @property
    def delay(self) -> Delay | None:
        """Set if this update says why the reply is waiting for its provider."""
        return Delay.model_validate(self.data) if self.name == "delay" and self.data else None


class MessageCompleted(Chunk):
    message_id: str


class Settled(Chunk, Settlement):
    pass


CLASSES: dict[str, type[Chunk]] = {
    "conversation-reset": Reset,
    "message-appended": MessageAppended,
    "message-started": MessageStarted,
    "message-delta": Delta,
    "tool-input": ToolInput,
    "tool-output": ToolOutput,
    "tool-output-error": ToolError,
    "data-part": DataPart,
    "message-completed": MessageCompleted,
    "submission-settled": Settled,
}
