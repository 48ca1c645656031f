"""What a waiting submission has asked for, and how a request is shown to whoever may answer it."""

from dataclasses import dataclass
from typing import Any, Literal

from flue_workers.conversation.encoding import Json, present, timestamp

#: The kinds that a person or a client answers.
RequestKind = Literal["approval", "result", "client", "interrupted"]
WaitKind = Literal[RequestKind, "delegation", "sleep", "event"]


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
    #: The subject who sent the submission.
    asked_by: str | None = None
    #: The waits of one step end together. Those of a model's tool calls have none.
    step: str | None = None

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
            askedBy=self.asked_by,
            metadata=self.call.metadata or None,
            askedAt=timestamp(self.asked_at),
            expiresAt=self.expires_at and timestamp(self.expires_at),
        ) | {"input": self.call.input}

    def verdict(self) -> Json:
        """Which way it was answered, by whom and when."""
        assert self.answer is not None
        at = self.answered_at and timestamp(self.answered_at)
        return present(approved=self.answer["approved"], by=self.answered_by, at=at)

    def audit_record(self, *, seen_from: str) -> Json:
        """The request with its answer. Its `input` is what the call was allowed to run with."""
        assert self.answer is not None
        record = self.request(seen_from=seen_from) | self.verdict()
        record |= {name: self.answer[name] for name in ("reason", "result", "expired") if name in self.answer}
        if self.answer["approved"] and "input" in self.answer:
            record |= {"input": self.answer["input"], "edited": True, "originalInput": self.call.input}
        return record
