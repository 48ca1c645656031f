"""The ways in which a submission settles."""

from dataclasses import dataclass
from typing import Any, Literal

from flue_workers.conversation.encoding import Json, present

Outcome = Literal["completed", "failed", "aborted"]


@dataclass(frozen=True)
class Settlement:
    outcome: Outcome
    error: Json | None = None
    #: The reply's final value, which a waiting parent is given.
    output: Any = None
    #: The provider refused the request itself. Kept in memory, its input would fail every later one too.
    rejects_input: bool = False
    #: Why the model stopped, unless it had finished.
    finish_reason: str | None = None
    #: What an operator may know of a failure, and a client may not.
    cause: Json | None = None


class ReplyFailed(Exception):
    def __init__(self, settlement: Settlement) -> None:
        super().__init__(settlement.error and settlement.error["message"])
        self.settlement = settlement


def _error(kind: str, message: str, details: str, **meta: Any) -> Json:
    name = "".join(word.capitalize() for word in kind.split("_"))
    return present(
        name=f"{name.removesuffix('Error')}Error",
        type=kind,
        message=message,
        details=details,
        meta=meta or None,
    )


def completed(output: Any) -> Settlement:
    return Settlement("completed", output=output)


def aborted() -> Settlement:
    return Settlement("aborted", _error("submission_aborted", "The submission was aborted.", ""))


def timed_out(timeout: float, cause: str = "") -> Settlement:
    message = f"The submission did not finish within {timeout:g} s."
    return Settlement("failed", _error("submission_timeout", f"{message} {cause}".strip(), cause))


def out_of_attempts(attempts: int, max_attempts: int, *, input_applied: bool) -> Settlement:
    kind = "submission_retry_exhausted" if input_applied else "submission_interrupted"
    details = "The process that ran it died each time."
    message = f"The submission was interrupted {attempts} times."
    return Settlement(
        "failed", _error(kind, message, details, attemptCount=attempts, maxAttempts=max_attempts)
    )


def operation_failed(reason: str, ref: str) -> Settlement:
    details = f"The worker's log has the cause under {ref}."
    error = _error(
        "operation_failed", f"The reply failed: {reason}.", details, operation="prompt", reason=reason
    )
    return Settlement("failed", error)


def internal_error(ref: str) -> Settlement:
    details = f"The worker's log has the cause under {ref}."
    error = _error("internal_error", "The agent's code raised an error.", details, ref=ref)
    return Settlement("failed", error)


def out_of_steps(max_steps: int) -> Settlement:
    message = f"The reply made {max_steps} model requests without finishing."
    return Settlement(
        "failed", _error("step_limit_exceeded", message, "Raise `max_steps`.", maxSteps=max_steps)
    )


def over_budget(limit: Literal["max_tokens", "max_cost"], allowed: float, spent: float) -> Settlement:
    message = f"The submission has spent {spent:g} of its {limit} of {allowed:g}."
    details = "Retries, attempts and delegated work all count."
    return Settlement(
        "failed", _error("budget_exceeded", message, details, limit=limit, allowed=allowed, spent=spent)
    )


def unpriced_model() -> Settlement:
    message = "The model has no known price, so `max_cost` cannot be enforced."
    details = "Use `max_tokens`, or give Pydantic AI the model's price."
    return Settlement("failed", _error("model_price_unknown", message, details))
