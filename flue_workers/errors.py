"""Exceptions that cross the package's layers."""

from typing import Any


class SetupError(Exception):
    """The process cannot start. The text is one line that names the cause and the cure."""


class RpcError(Exception):
    """Raise this in an RPC method to send its text to the caller. No other exception's text is sent."""


class Refusal(Exception):
    """A request that is turned down and stores nothing. Clients get it in the protocol's error envelope."""

    def __init__(
        self,
        status: int,
        type: str,
        message: str,
        details: str = "",
        *,
        meta: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.type = type
        self.message = message
        self.details = details
        self.meta = meta
        self.headers = headers or {}


class LedgerUnavailable(Exception):
    """The database did not answer. A commit that was under way may or may not have been applied."""


class Superseded(Exception):
    """This attempt has lost its claim, so the ledger takes no more writes from it."""


class InstanceDeleted(Superseded):
    """The instance is gone. A later one at the same path has another `uid`."""


class StateLockLost(RuntimeError):
    """An edit stalled for so long that another one went ahead. Its changes were not stored."""


class SubmissionFailed(Exception):
    """A child's submission failed or was aborted. `type` is its error's type, as the API gives it."""

    def __init__(self, message: str, type: str, submission_id: str | None) -> None:
        super().__init__(message, type, submission_id)
        self.message, self.type, self.submission_id = message, type, submission_id

    def __str__(self) -> str:
        return self.message


def invalid_request(message: str, details: str = "") -> Refusal:
    return Refusal(400, "invalid_request", message, details)


def stream_not_found() -> Refusal:
    return Refusal(
        404, "stream_not_found", "This conversation does not exist.", "Its first message creates it."
    )
