"""The shapes of the operator's answers. Durations are in seconds."""

from typing import Any, Literal

from pydantic import Field

from flue_api.http.models import (
    ApprovalRequest,
    AttemptReport,
    ErrorBody,
    Settlement,
    SubmissionSummary,
    TranscriptMessage,
    UsageReport,
    Wire,
)
from flue_workers.conversation.settlements import Outcome
from flue_workers.conversation.timeline import SpanKind, SpanStatus
from flue_workers.ledger.rows import Kind

InstanceStatus = Literal["idle", "queued", "running", "waiting"]


class AgentSummary(Wire):
    name: str
    has_model: bool
    is_workflow: bool
    parents: list[str] = Field(description="If there are any, the agent has no root URL.")
    delegates: list[str]


class Identity(Wire):
    operator: bool
    tenant: str = Field(description="The tenant that this credential acts in under `/agents`.")
    readonly: bool
    version: str
    flower_url: str | None = Field(None, description="For the operator. A task is at `/task/{taskId}`.")
    agents: list[AgentSummary]


class Paged(Wire):
    next_cursor: str | None = Field(
        None, description="Pass it as `cursor` to go on. Even an empty page may have one."
    )
    indexing: Literal[True] | None = Field(
        None, description="The search index is still catching up, so more may match later."
    )


class InstanceSummary(Wire):
    uid: str
    tenant: str
    agent: str
    name: str
    path: str
    parent_uid: str | None = None
    owner: str | None = Field(None, description="The user who created its tree, if a user did.")
    title: str = Field(description="The start of its first message, unless it was renamed.")
    status: InstanceStatus
    last_outcome: Outcome | None = None
    submissions: int
    unsettled: int
    created_at: str
    active_at: str


class InstancePage(Paged):
    instances: list[InstanceSummary]


class TreeNode(InstanceSummary):
    sockets: int | None = Field(None, description="Left out while Redis is away.")


class Tree(Wire):
    instances: list[TreeNode] = Field(description="The instance itself first, and each after its parent.")
    truncated: bool


class ScheduleSummary(Wire):
    id: str
    key: str | None = None
    callback: str
    payload: Any
    next_at: str
    every: float | None = None
    cron: str | None = None
    timezone: str | None = None
    running: bool


class InstanceContents(InstanceSummary):
    state: Any
    initial_data: Any
    schedules: list[ScheduleSummary]
    usage: UsageReport


class InstanceDetail(InstanceContents, TreeNode):
    pass


class ExportedAttachment(Wire):
    id: str
    media_type: str
    data: str = Field(description="Base64.")


class ExportedSubmission(Wire):
    id: str
    caller: dict[str, Any] | None
    context: Any


class Export(Wire):
    v: Literal[1]
    instance: InstanceContents
    messages: list[TranscriptMessage]
    replaced: list[dict[str, Any]] = Field(description="Messages that a redo or a retry took back.")
    settlements: list[Settlement]
    submissions: list[ExportedSubmission]
    model_messages: list[dict[str, Any]] = Field(
        description="The model's memory, in Pydantic AI's format. A file is empty there, and has its id."
    )
    attachments: list[ExportedAttachment]


class Cause(Wire):
    type: str = Field(description="The exception's class.")
    message: str
    traceback: str | None = None
    model: str | None = None
    status: int | None = Field(None, description="The provider's HTTP status.")


class ListedSubmission(SubmissionSummary):
    kind: Kind
    tenant: str
    agent: str
    uid: str
    path: str
    preview: str = Field(description="The start of its message, or its callback's name.")
    subject: str | None = Field(None, description="The user who sent it.")
    cause: Cause | None = None
    finish_reason: str | None = Field(None, description="Why the model stopped, unless it had finished.")
    dismissed_at: str | None = None
    attempt_count: int
    parent_submission_id: str | None = Field(None, description="Set for delegated work.")
    retried_by_submission_id: str | None = None
    usage: UsageReport = Field(description="In a list, it lags until the submission settles.")


class SubmissionPage(Paged):
    submissions: list[ListedSubmission]


class Holdup(Wire):
    reason: Literal[
        "behind",
        "no_worker",
        "slots_busy",
        "tenant_cap",
        "agent_cap",
        "approval",
        "children",
        "postponed",
        "event",
        "sleep",
        "map_concurrency",
        "starting",
        "drive",
    ]
    message: str
    submission_ids: list[str] | None = Field(None, description="Up to 100 of those that it waits for.")
    events: list[str] | None = Field(None, description="The names of those that it waits for.")
    until: str | None = Field(None, description="When it goes on by itself.")


class SpanChild(Wire):
    submission_id: str
    uid: str
    agent: str
    status: Literal["queued", "running", "waiting", "settled"]
    outcome: Outcome | None = None


class Span(Wire):
    kind: SpanKind
    name: str = Field(description="The model's, the tool's or the step's.")
    status: SpanStatus
    started_at: str
    first_token_at: str | None = None
    ended_at: str | None = None
    tool_call_id: str | None = None
    usage: UsageReport | None = None
    request: int | None = Field(
        None, description="Its number at `requests/{number}`, which has what was sent."
    )
    cause: Cause | None = None
    retry_at: str | None = Field(None, description="When a failed request was to be tried again.")
    result: Any = Field(None, description="What a step, an event or a child gave.")
    child: SpanChild | None = Field(None, description="The work that it handed to a sub-agent.")


class AttemptTimeline(AttemptReport):
    spans: list[Span]
    usage: UsageReport


class SubmissionDetail(ListedSubmission):
    holdup: Holdup | None = Field(None, description="Why it is not running.")
    attempts: list[AttemptTimeline]
    span_count: int = Field(description="How many spans there are on all pages.")
    total_usage: UsageReport = Field(description="With the work that it delegated.")
    trace_id: str | None = None


class SentRequest(Wire):
    model: str
    provider: str
    instructions: str
    tools: list[dict[str, Any]]
    settings: dict[str, Any]
    messages: list[dict[str, Any]] = Field(description="In Pydantic AI's format, without the bytes of files.")


class Retried(Wire):
    submission_id: str
    deduplicated: bool


class FailureGroup(Wire):
    id: str = Field(description="The same for as long as the cause is.")
    error: ErrorBody = Field(description="The newest member's, as is `cause`.")
    cause: Cause | None = None
    agents: list[str]
    last_at: str
    submission_ids: list[str] = Field(description="The newest first.")
    retryable_ids: list[str] = Field(description="All but delegated work, whose parent was told of it.")
    examples: list[ListedSubmission]


class FailureGroups(Wire):
    groups: list[FailureGroup]
    truncated: bool


class RefusedFailure(Wire):
    submission_id: str
    error: ErrorBody


class FailuresHandled(Wire):
    done: list[str] = Field(description="The ids of the failures, including any that had been already.")
    refused: list[RefusedFailure]


class ListedApproval(ApprovalRequest):
    request_id: str = Field(description="Unlike a call's id, no later request can have it.")
    tenant: str
    uid: str


class ApprovalPage(Paged):
    approvals: list[ListedApproval]


class WorkerSummary(Wire):
    id: str
    name: str
    agents: list[str]
    slots: int
    slots_in_use: int
    draining: bool
    started_at: str


class Workers(Wire):
    workers: list[WorkerSummary]


class Point(Wire):
    at: str = Field(description="When its step begins.")
    admitted: int
    backlog: int = Field(description="The most that were admitted and not yet begun.")
    completed: int
    failed: int
    aborted: int
    wait_p50: float | None = Field(None, description="From admission to the first attempt.")
    wait_p95: float | None = None
    duration_p50: float | None = Field(None, description="From admission to settlement.")
    duration_p95: float | None = None


class CallbackLoad(Wire):
    queued: int
    running: int


class Overview(Wire):
    """Every figure but `callbacks` is about messages."""

    now: str
    queued: int
    running: int
    waiting: int
    approvals: int
    callbacks: CallbackLoad
    oldest_queued_seconds: float = Field(description="The longest wait for a slot.")
    step_seconds: int
    truncated: bool = Field(description="The window held too many submissions, so the series is shorter.")
    series: list[Point]


class DailyUsage(Wire):
    day: str = Field(description="A UTC date.")
    agent: str
    usage: UsageReport


class Tenants(Wire):
    tenants: list[str]
    truncated: bool


class TenantUsage(Wire):
    tenant: str | None = Field(None, description="Left out when these are the sums of every tenant.")
    total: UsageReport
    days: list[DailyUsage]
