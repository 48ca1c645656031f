"""The ways in which a submission settles."""

from dataclasses import dataclass
from typing import Any, Literal

from flue_workers.conversation.encoding import Json, present

Outcome = Literal["completed", "failed", "aborted"]


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    error: Json | None = None
    #: The reply's final value, which a waiting parent is given.
    output: Any = None
    #: The provider refused the request itself. Kept in memory, its input would fail every later one too.
    rejects_input: bool = False


class SubmissionFailed(Exception):
    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.error and ending.error["message"])
        self.ending = ending


def _error(kind: str, message: str, details: str, **meta: Any) -> Json:
    name = "".join(word.capitalize() for word in kind.split("_"))
    return present(
        name=f"{name.removesuffix('Error')}Error",
        type=kind,
        message=message,
        details=details,
        meta=meta or None,
    )


def completed(output: Any) -> Ending:
    return Ending("completed", output=output)


def aborted() -> Ending:
    return Ending("aborted", _error("submission_aborted", "The submission was aborted.", ""))


def timed_out(timeout: float, cause: str = "") -> Ending:
    message = f"The submission did not finish within {timeout:g} s."
    return Ending("failed", _error("submission_timeout", f"{message} {cause}".strip(), cause))


def out_of_attempts(attempts: int, max_attempts: int, *, input_applied: bool) -> Ending:
    kind = "submission_retry_exhausted" if input_applied else "submission_interrupted"
    details = "The process that ran it died each time."
    message = f"The submission was interrupted {attempts} times."
    return Ending("failed", _error(kind, message, details, attemptCount=attempts, maxAttempts=max_attempts))


def operation_failed(reason: str, ref: str, *, rejects_input: bool = False) -> Ending:
    details = f"The worker's log has the cause under {ref}."
    error = _error(
        "operation_failed", f"The reply failed: {reason}.", details, operation="prompt", reason=reason
    )
    return Ending("failed", error, rejects_input=rejects_input)


def internal_error(ref: str, *, rejects_input: bool = False) -> Ending:
    details = f"The worker's log has the cause under {ref}."
    error = _error("internal_error", "The agent's code raised an error.", details, ref=ref)
    return Ending("failed", error, rejects_input=rejects_input)


def out_of_steps(max_steps: int) -> Ending:
    message = f"The reply made {max_steps} model requests without finishing."
    return Ending("failed", _error("step_limit_exceeded", message, "Raise `max_steps`.", maxSteps=max_steps))


def over_budget(limit: Literal["max_tokens", "max_cost"], allowed: float, spent: float) -> Ending:
    message = f"The submission has spent {spent:g} of its {limit} of {allowed:g}."
    details = "Retries, attempts and delegated work all count."
    return Ending(
        "failed", _error("budget_exceeded", message, details, limit=limit, allowed=allowed, spent=spent)
    )


def unpriced_model() -> Ending:
    message = "The model has no known price, so `max_cost` cannot be enforced."
    details = "Use `max_tokens`, or give Pydantic AI the model's price."
    return Ending("failed", _error("model_price_unknown", message, details))
