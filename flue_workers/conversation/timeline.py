"""Folds a submission's batches into the model requests and tool calls of each of its attempts.

Where a stream holds no time for the start of a span, it starts when the one before it ended.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.usage import Usage

SpanKind = Literal["model", "tool", "step", "wait"]
SpanStatus = Literal[
    "running", "completed", "failed", "aborted", "interrupted", "waiting", "approved", "denied", "expired"
]


class Child(NamedTuple):
    """Work that was handed to a sub-agent."""

    submission_id: str
    uid: str
    agent: str
    status: str
    outcome: str | None


@dataclass
class Span:
    kind: SpanKind
    name: str
    started_at: float
    status: SpanStatus = "running"
    ended_at: float | None = None
    first_token_at: float | None = None
    call_id: str | None = None
    usage: Usage | None = None
    #: Which of the submission's model requests it is, from 0.
    request: int | None = None
    cause: Json | None = None
    retry_at: float | None = None
    result: Any = None
    child_id: str | None = None
    #: Unless that submission has since been deleted, or the viewer may not see it.
    child: Child | None = None


@dataclass
class Attempt:
    number: int
    worker: str
    task_id: str
    first_batch: int
    started_at: float
    ended_at: float | None
    reason: str | None
    spans: list[Span] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


def add_spans(attempts: Sequence[Attempt], batches: Iterable[tuple[int, Batch]]) -> None:
    """`batches` are numbered, in order, and begin with the first attempt's."""
    if not attempts:
        return
    fold, later = _Fold(attempts[0]), list(attempts[1:])
    for number, batch in batches:
        while later and later[0].first_batch <= number:
            fold.take_over(later.pop(0))
        fold.apply(batch)
    for attempt in attempts:
        for span in attempt.spans:
            if span.status == "running" and attempt.ended_at is not None:
                span.status, span.ended_at = "interrupted", max(attempt.ended_at, span.started_at)


def request_number(notes: Sequence[Json], submission_id: str, request: int) -> int | None:
    """Where a submission's request comes among all the requests in its instance's `notes`."""
    earlier, first = 0, None
    for note in notes:
        if first is None and note["type"] == "input" and note["submissionId"] == submission_id:
            first = earlier
        elif first is not None and note["type"] == "closed":
            break
        earlier += note["type"] == "request"
    return first + request if first is not None and first + request < earlier else None


class _Fold:
    def __init__(self, attempt: Attempt) -> None:
        self._tool_names: dict[str, str] = {}
        #: The open model response may be an earlier attempt's, since its successor is what closes it.
        self._response: tuple[Attempt, Span] | None = None
        self._requests: list[Span] = []
        self.take_over(attempt)

    def take_over(self, attempt: Attempt) -> None:
        self._attempt, self._clock = attempt, attempt.started_at
        self._tools: dict[str, Span] = {}
        #: Requests that have been noted, and whose responses have yet to begin.
        self._unanswered: list[Span] = []

    def apply(self, batch: Batch) -> None:
        spending = [note for note in batch.notes if note["type"] == "usage"]
        while len(spending) > sum(chunk["type"] == "message-completed" for chunk in batch.chunks):
            # A request that is no part of the reply, such as the compaction before one.
            self._attempt.usage += Usage(**spending.pop(0)["usage"])
        was_cut = any(note["type"] == "partial" for note in batch.notes)
        for note in batch.notes:
            if note["type"] in ("request", "request_failed"):
                self._note_request(note)
        for chunk in batch.chunks:
            match chunk["type"]:
                case "message-started":
                    self._begin_response(chunk)
                case "message-completed":
                    self._end_response(chunk, spending.pop(0) if spending else None, was_cut)
                    was_cut = False
                case "tool-input":
                    self._tool_names[chunk["toolCallId"]] = chunk["toolName"]
                case "tool-output" | "tool-output-error":
                    self._end_tool(chunk)
        for note in batch.notes:
            if note["type"] == "started":
                call_id = note["toolCallId"]
                span = Span("tool", self._tool_names.get(call_id, ""), self._clock, call_id=call_id)
                self._tools[call_id] = span
                self._attempt.spans.append(span)
            elif note["type"] == "deferred" and (asked := self._tools.pop(note["toolCallId"], None)):
                asked.status, asked.ended_at = "waiting", self._attempt.ended_at
            elif note["type"] == "result" and "cause" in note:
                for span in self._attempt.spans:
                    if span.call_id == note["toolCallId"]:
                        span.cause = note["cause"]

    def _note_request(self, note: Json) -> None:
        if note["type"] == "request":
            started_at = max(note["startedAt"], self._attempt.started_at)
            self._requests.append(Span("model", note["model"], started_at, request=len(self._requests)))
            self._attempt.spans.append(self._requests[-1])
            self._unanswered += [] if "cause" in note else self._requests[-1:]
        if "cause" in note:
            span = self._requests[-1]
            span.status, span.ended_at = "failed", max(note["endedAt"], span.started_at)
            span.cause, span.retry_at = note["cause"], note.get("retryAt")

    def _begin_response(self, chunk: Json) -> None:
        if self._unanswered:
            span = self._unanswered.pop(0)
        else:
            # The first release noted no requests.
            self._attempt.spans.append(span := Span("model", "", self._clock))
        span.first_token_at = max(self._advance(chunk), span.started_at)
        self._response = self._attempt, span

    def _end_response(self, chunk: Json, spent: Json | None, was_cut: bool) -> None:
        if self._response is None:
            return
        (owner, span), self._response = self._response, None
        if spent is not None:
            span.name, span.usage = spent["model"] or span.name, Usage(**spent["usage"])
            owner.usage += span.usage
        elif owner is self._attempt and span.request is None and not was_cut:
            # A workflow opens and closes a reply without asking any model.
            owner.spans.remove(span)
        if owner is self._attempt and span.status != "failed":
            span.status, span.ended_at = "interrupted" if was_cut else "completed", self._advance(chunk)

    def _end_tool(self, chunk: Json) -> None:
        # Only a call that ran to its end has a duration.
        if "durationMs" in chunk and (span := self._tools.pop(chunk["toolCallId"], None)):
            span.status = "completed" if chunk["type"] == "tool-output" else "failed"
            span.ended_at = self._advance(chunk)
            span.started_at = max(span.started_at, span.ended_at - chunk["durationMs"] / 1000)

    def _advance(self, chunk: Json) -> float:
        """Never backwards: chunks carry the worker's time, and attempts the database's."""
        self._clock = max(self._clock, datetime.fromisoformat(chunk["timestamp"]).timestamp())
        return self._clock
