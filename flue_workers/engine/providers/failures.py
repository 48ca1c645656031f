"""What a model's error means: whether to try again, and what a client and an operator are told."""

import logging
from dataclasses import replace

import httpx2
from pydantic_ai.capabilities.retry_on_model_errors import TRANSIENT_MODEL_ERRORS
from pydantic_ai.exceptions import (
    AgentRunError,
    FallbackExceptionGroup,
    ModelAPIError,
    ModelAuthenticationError,
    ModelHTTPError,
    ModelNotFoundError,
    ModelQuotaExceededError,
    ModelRateLimitError,
    ModelRequestRejectedError,
    ModelRequestTimeout,
    ModelServerError,
    ModelUnavailableError,
    UserError,
)

from flue_workers.conversation import settlements
from flue_workers.conversation.encoding import Json, present
from flue_workers.conversation.settlements import ReplyFailed, Settlement
from flue_workers.engine import causes
from flue_workers.engine.providers.silence import ModelStalled
from flue_workers.ids import new_id

log = logging.getLogger(__name__)


class StreamCutOff(Exception):
    def __init__(self) -> None:
        super().__init__("The model's stream ended before its closing event.")


_TRANSIENT = (*TRANSIENT_MODEL_ERRORS, ModelRequestTimeout, ModelStalled, StreamCutOff, httpx2.TransportError)


def member_errors(error: BaseException) -> list[BaseException]:
    """The error of each model that a fallback tried, or else `error` itself."""
    if isinstance(error, FallbackExceptionGroup):
        return [each for member in error.exceptions for each in member_errors(member)]
    return [error]


def transient_errors(error: BaseException) -> list[BaseException]:
    """Those of the members' errors that waiting may cure."""
    return [each for each in member_errors(error) if _is_transient(each)]


def refuses_content(error: BaseException) -> bool:
    """Whether the request itself is at fault, so that sending the same messages would always fail."""
    return all(map(_refuses_content, member_errors(error)))


def may_be_about_a_file(error: BaseException) -> bool:
    """Some servers answer a file that they cannot read with a plain 500."""
    return all(_status(each) == 500 for each in member_errors(error))


def reason(error: BaseException) -> str:
    """One word for why a transient error delays a reply."""
    if isinstance(error, ModelStalled):
        return "stalled"
    if isinstance(error, ModelRateLimitError) or _status(error) == 429:
        return "rate_limited"
    is_answer = isinstance(error, ModelHTTPError | ModelUnavailableError | ModelServerError)
    return "unavailable" if is_answer else "unreachable"


def summary(error: BaseException) -> str:
    """For a client. The provider's own words may quote a prompt or a key."""
    if isinstance(error, ModelHTTPError):
        return f"the model's provider answered HTTP {error.status_code}"
    if isinstance(error, ModelStalled):
        return "the model stopped responding"
    if _is_transient(error):
        is_unreachable = reason(error) == "unreachable"
        return f"the model's provider {'could not be reached' if is_unreachable else 'reported an error'}"
    return f"the model's answer could not be used ({type(error).__name__.lstrip('_')})"


def cause_of(error: BaseException) -> Json:
    """For an operator: a provider's words and its model, or the traceback of the agent's own code."""
    if not is_from_model(error):
        return causes.cause_of(error)
    *earlier, last = (
        causes.cause_of(each, with_traceback=False)
        | present(
            model=each.model_name or None if isinstance(each, ModelAPIError) else None, status=_status(each)
        )
        for each in member_errors(error)
    )
    return last | {"message": "; ".join(each["message"] for each in [*earlier, last])}


def settlement_for(error: BaseException) -> Settlement:
    # An agent that a workflow or a callback runs may exhaust a budget, even inside a task group.
    while isinstance(error, ExceptionGroup) and (found := error.subgroup(ReplyFailed)):
        error = found.exceptions[0]
    if isinstance(error, ReplyFailed):
        return error.settlement
    ref, cause = new_id("err"), cause_of(error)
    if is_from_model(error):
        causes.log_cause(log, logging.ERROR, f"The reply failed ({ref}):", cause, error)
        settlement = settlements.operation_failed(summary(member_errors(error)[-1]), ref)
    else:
        causes.log_cause(log, logging.ERROR, f"The agent's code raised an error ({ref}).", cause, error)
        settlement = settlements.internal_error(ref)
    return replace(settlement, rejects_input=refuses_content(error), cause=cause)


def is_from_model(error: BaseException) -> bool:
    return isinstance(error, AgentRunError | FallbackExceptionGroup | StreamCutOff)


def _status(error: BaseException) -> int | None:
    return error.status_code if isinstance(error, ModelHTTPError) else None


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, ModelQuotaExceededError):
        return False
    status = _status(error) or 0
    return status in (408, 429) or status >= 500 or isinstance(error, _TRANSIENT)


def _refuses_content(error: BaseException) -> bool:
    if isinstance(error, ModelAuthenticationError | ModelNotFoundError | ModelQuotaExceededError):
        return False
    # A model's adapter raises the last two for content that it cannot send.
    refusals = ModelRequestRejectedError | UserError | NotImplementedError
    return isinstance(error, refusals) or _status(error) in (400, 413, 422)
