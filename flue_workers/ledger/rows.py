"""The rows that verbs pass around. `schema` explains their columns."""

from dataclasses import dataclass, fields
from typing import Literal

from flue_workers.address import Address
from flue_workers.conversation.usage import Usage

Status = Literal["queued", "ready", "running", "waiting", "joined", "settled"]
Kind = Literal["message", "callback"]


@dataclass(frozen=True)
class Claim:
    """The right to run a submission, for as long as its fence stays at this number."""

    submission: str
    instance: str
    fence: int
    kind: Kind = "message"

    @property
    def task_id(self) -> str:
        return f"{self.submission}.{self.fence}"


@dataclass
class InstanceRow:
    uid: str
    tenant: str
    path: str
    agent: str
    parent_uid: str | None
    created_at: float
    admitted_seq: int = 0
    settled_seq: int = 0
    state_version: int = 0
    owner: str | None = None
    title: str | None = None
    unlisted: bool = False
    keep_for: float | None = None
    last_worker: str | None = None

    @property
    def address(self) -> Address:
        return Address.parse(self.tenant, self.path)

    @property
    def unsettled(self) -> int:
        """How many of its messages have not settled."""
        return self.admitted_seq - self.settled_seq


@dataclass(kw_only=True)
class SubmissionRow:
    id: str
    instance_uid: str
    kind: Kind = "message"
    seq: int | None = None
    schedule_id: str | None = None
    tenant: str
    agent: str
    status: Status
    subject: str | None = None
    origin: str | None = None
    may_join: bool = False
    traceparent: str | None = None
    parent_id: str | None = None
    root_id: str | None = None
    budgets: str | None = None
    has_waits: bool = False
    shown_requests: str | None = None
    timeout: float
    max_attempts: int
    abort_grace: float | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    admitted_at: float
    ready_at: float | None = None
    deadline: float | None = None
    time_left: float | None = None
    wake_at: float | None = None
    abort_requested: bool = False
    fence: int = 0
    worker_id: str | None = None
    resend_at: float | None = None
    attempt_id: str | None = None
    attempts: int = 0
    crashes: int = 0
    shared_crashes: int = 0
    isolate: bool = False
    first_batch: int | None = None
    outcome: str | None = None
    error: str | None = None
    finish_reason: str | None = None
    answered_by: str | None = None
    settled_at: float | None = None
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    unpriced_requests: int = 0
    estimated_requests: int = 0

    @property
    def claim(self) -> Claim:
        """Its present claim, if it is running."""
        return Claim(self.id, self.instance_uid, self.fence, self.kind)

    @property
    def usage(self) -> Usage:
        return Usage(*[getattr(self, each.name) for each in fields(Usage)])

    @property
    def has_attempt(self) -> bool:
        """Whether its claim has reached a worker, which may be running user code."""
        return self.status == "running" and self.attempt_id is not None


@dataclass(frozen=True)
class WorkerRow:
    id: str
    name: str
    slots: int
    processes: int
    agents: frozenset[str]
    draining: bool
    started_at: float
    alive: bool

    @property
    def takes_work(self) -> bool:
        return self.alive and not self.draining

    def takes(self, agent: str) -> bool:
        return self.takes_work and agent in self.agents
