"""What a transaction did that others should hear about once it has committed."""

from dataclasses import dataclass

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.settlements import Settlement
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow


@dataclass(frozen=True)
class Appended:
    instance: str
    number: int
    #: The batch's chunks as JSON, if it has any.
    chunks: str | None


@dataclass(frozen=True)
class AttemptDue:
    """A claim's task should go to its worker."""

    claim: Claim
    worker_id: str
    tenant: str
    path: str
    time_left: float
    isolate: bool


@dataclass(frozen=True)
class DriveDue:
    pass


@dataclass(frozen=True)
class StopDue:
    """An attempt on this instance was aborted or superseded, and should find that out now."""

    instance: str


@dataclass(frozen=True)
class ClaimEnded:
    claim: Claim


@dataclass(frozen=True)
class Interrupted:
    submission: SubmissionRow
    reason: str


@dataclass(frozen=True)
class Settled:
    """A message has settled. Nobody is told about a callback, since nobody waits for one."""

    instance: InstanceRow
    submission: SubmissionRow
    settlement: Settlement


@dataclass(frozen=True)
class Asked:
    """A submission began to wait for an answer from outside."""

    instance: InstanceRow
    request: Json


@dataclass(frozen=True)
class StateChanged:
    instance: str
    version: int
    state: str


@dataclass(frozen=True)
class Deleted:
    instances: list[str]


Effect = (
    Appended
    | AttemptDue
    | DriveDue
    | StopDue
    | ClaimEnded
    | Interrupted
    | Settled
    | Asked
    | StateChanged
    | Deleted
)
