"""What the client raises. A `timeout` that runs out raises the built-in `TimeoutError`."""

from typing import Any

from flue_workers.client.models import Approval, Reply


class ClientError(Exception):
    """The base of the exceptions below. They can be pickled, as Celery's results require."""


class Unreachable(ClientError):
    """The network kept failing. A send that ends this way may still have been admitted."""


class ApiError(ClientError):
    """The server refused. `type` is the protocol's name for the error."""

    def __init__(self, status: int, type: str, message: str, details: str, meta: dict[str, Any]) -> None:
        super().__init__(status, type, message, details, meta)
        self.status, self.type, self.message, self.details, self.meta = status, type, message, details, meta

    def __str__(self) -> str:
        return f"HTTP {self.status} {self.type}: {self.message} {self.details}".strip()


class NotCompleted(ClientError):
    """The submission failed or was aborted. `reply` holds its settlement and any partial text."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self.reply = reply

    def __str__(self) -> str:
        settlement = self.reply.settlement
        reason = f": {settlement.error.message}" if settlement.error else ""
        return f"Submission {settlement.submission_id} {settlement.outcome}{reason}"


class ApprovalNeeded(ClientError):
    """The reply cannot go on until a person answers `approvals`. Do so, then `wait(submission_id)`."""

    def __init__(self, submission_id: str, approvals: list[Approval]) -> None:
        super().__init__(submission_id, approvals)
        self.submission_id, self.approvals = submission_id, approvals

    def __str__(self) -> str:
        tools = ", ".join(approval.tool_name for approval in self.approvals)
        return f"Submission {self.submission_id} is waiting for approval of: {tools}"
