"""What a waiting submission has asked for, and how a request is shown to whoever may answer it."""

from dataclasses import dataclass
from typing import Any, Literal

from flue_workers.conversation.encoding import Json, present, timestamp

WaitKind = Literal["approval", "result", "client", "interrupted", "delegation"]


@dataclass(frozen=True)
class Call:
    """A tool call that cannot go on without an answer."""

    kind: WaitKind
    id: str
    tool_name: str
    input: Any
    #: How often it had started, which tells one interruption of it from the next.
    starts: int = 0
    metadata: Json | None = None
    #: An earlier request had this call's id. A late answer to that one must not count for this one.
    is_asked_again: bool = False
    #: What an edited input must match.
    input_schema: Json | None = None
    #: Seconds after which it counts as denied, in place of the agent's `approval_timeout`.
    expires_after: float | None = None


@dataclass
class Wait:
    id: str
    submission_id: str
    instance_uid: str
    path: str
    call: Call
    child_id: str | None
    asked_at: float
    expires_at: float | None
    answer: Json | None
    answered_by: str | None = None
    answered_at: float | None = None

    def request(self, *, seen_from: str) -> Json:
        """Its wire form. Call ids are unique only within an instance, so others are given the wait's id."""
        return present(
            toolCallId=self.call.id
            if seen_from == self.instance_uid and not self.call.is_asked_again
            else self.id,
            toolName=self.call.tool_name,
            kind=self.call.kind,
            path=self.path,
            submissionId=self.submission_id,
            askedAt=timestamp(self.asked_at),
            expiresAt=self.expires_at and timestamp(self.expires_at),
        ) | {"input": self.call.input}
