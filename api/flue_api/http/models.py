"""The shapes of answers, for the OpenAPI document. Routes build them as plain JSON."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from flue_workers.conversation.settlements import Outcome
from flue_workers.conversation.waits import RequestKind


class Wire(BaseModel):
    """Fields are written in camelCase, and read in that or in snake_case."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, strict=True)


class ErrorBody(Wire):
    type: str
    message: str
    details: str
    meta: dict[str, Any] | None = None
    ref: str | None = None


class ErrorEnvelope(Wire):
    error: ErrorBody


class Receipt(Wire):
    stream_url: str
    offset: str
    submission_id: str
    uid: str
    deduplicated: Literal[True] | None = None


class TranscriptMessage(Wire):
    id: str
    role: Literal["user", "assistant", "system"]
    purpose: Literal["user", "assistant", "dispatch", "advisory"]
    display: Literal["visible", "diagnostic", "hidden"]
    parts: list[dict[str, Any]]
    timestamp: str
    submission_id: str | None = None
    turn_id: str | None = None
    signal: dict[str, Any] | None = None
    settlement: dict[str, Outcome] | None = None
    metadata: dict[str, Any] | None = None
    client_id: str | None = None
    unanswered: Literal[True] | None = None


class Settlement(Wire):
    submission_id: str
    outcome: Outcome
    timestamp: str
    error: ErrorBody | None = None
    finish_reason: Literal["length", "content_filter"] | None = None
    answered_by_submission_id: str | None = None


class HistoryPage(Wire):
    v: Literal[1]
    conversation_id: str
    messages: list[TranscriptMessage]
    before: str | None = None


class Snapshot(HistoryPage):
    offset: str
    incarnation: str
    settlements: list[Settlement]


class Chunk(Wire):
    model_config = ConfigDict(extra="allow")

    type: str
    conversation_id: str | None = None
    position: dict[Literal["batch", "index"], int] | None = None


class Aborted(Wire):
    aborted: bool


class Deleted(Wire):
    deleted: bool


class UsageReport(Wire):
    requests: int
    input_tokens: int
    output_tokens: int
    total_tokens: int
    cost: float | None = None
    priced_cost: float
    unpriced_requests: int
    estimated_requests: int | None = None


class AttemptReport(Wire):
    number: int
    worker: str
    task_id: str
    started_at: str
    ended_at: str | None = None
    reason: str | None = None


class SubmissionSummary(Wire):
    submission_id: str
    status: Literal["queued", "running", "waiting", "settled"]
    outcome: Outcome | None = None
    error: ErrorBody | None = None
    answered_by_submission_id: str | None = None
    admitted_at: str
    settled_at: str | None = None
    deadline: str | None = None


class SubmissionReport(SubmissionSummary):
    attempts: list[AttemptReport]
    usage: UsageReport
    total_usage: UsageReport


class ApprovalRequest(Wire):
    tool_call_id: str
    tool_name: str
    input: Any
    kind: RequestKind
    path: str
    submission_id: str
    asked_by: str | None = None
    asked_at: str
    expires_at: str | None = None
    metadata: dict[str, Any] | None = None


class Answered(Wire):
    tool_call_id: str
    approved: bool
    by: str | None = None
    at: str | None = None


class AuditRecord(ApprovalRequest, Answered):
    reason: str | None = None
    result: Any = None
    expired: Literal[True] | None = None
    edited: Literal[True] | None = None
    original_input: Any = None


class Approvals(Wire):
    approvals: list[AuditRecord] | list[ApprovalRequest]


class ChildSummary(Wire):
    agent: str
    name: str
    uid: str
    path: str
    created_at: str


class Children(Wire):
    children: list[ChildSummary]


class ForkReceipt(Wire):
    uid: str
    name: str
    path: str
    stream_url: str
    submission_id: str | None = None
