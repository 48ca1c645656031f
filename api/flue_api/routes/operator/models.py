"""The shapes of the operator's answers. Durations are in seconds."""

from typing import Any, Literal

from pydantic import Field

from flue_api.http.models import (
    ApprovalRequest,
    AttemptReport,
    Settlement,
    SubmissionSummary,
    TranscriptMessage,
    UsageReport,
    Wire,
)
from flue_workers.conversation.settlements import Outcome

InstanceStatus = Literal["idle", "queued", "running", "waiting"]


class AgentSummary(Wire):
    name: str
    has_model: bool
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


class InstanceSummary(Wire):
    uid: str
    tenant: str
    agent: str
    name: str
    path: str
    parent_uid: str | None = None
    title: str = Field(description="The start of its first message.")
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


class Export(Wire):
    v: Literal[1]
    instance: InstanceContents
    messages: list[TranscriptMessage]
    settlements: list[Settlement]
    attachments: list[ExportedAttachment]


class ListedSubmission(SubmissionSummary):
    tenant: str
    agent: str
    uid: str
    path: str
    preview: str = Field(description="The start of its message.")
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
        "starting",
        "drive",
    ]
    message: str
    submission_ids: list[str] | None = Field(None, description="Those that it waits for.")


class Span(Wire):
    kind: Literal["model", "tool"]
    name: str = Field(description="The tool's or the model's. A model's is empty until its request ends.")
    status: Literal["running", "completed", "failed", "interrupted", "waiting"]
    started_at: str
    first_token_at: str | None = None
    ended_at: str | None = None
    tool_call_id: str | None = None
    usage: UsageReport | None = None


class AttemptTimeline(AttemptReport):
    spans: list[Span]
    usage: UsageReport


class SubmissionDetail(ListedSubmission):
    holdup: Holdup | None = Field(None, description="Why it is not running.")
    attempts: list[AttemptTimeline]
    total_usage: UsageReport = Field(description="With the work that it delegated.")
    trace_id: str | None = None


class Retried(Wire):
    submission_id: str
    deduplicated: bool


class ListedApproval(ApprovalRequest):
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


class Overview(Wire):
    now: str
    queued: int
    running: int
    waiting: int
    approvals: int
    oldest_queued_seconds: float = Field(description="The longest wait for a slot.")
    step_seconds: int
    truncated: bool = Field(description="The window held too many submissions, so the series is shorter.")
    series: list[Point]


class DailyUsage(Wire):
    day: str = Field(description="A UTC date.")
    agent: str
    usage: UsageReport


class TenantUsage(Wire):
    tenant: str
    total: UsageReport
    days: list[DailyUsage]
