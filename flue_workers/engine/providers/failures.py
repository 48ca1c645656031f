"""Which errors are worth another try, and what a client is told about the rest."""

import logging
import random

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
    ModelRequestRejectedError,
    ModelRequestTimeout,
    UserError,
)

from flue_workers.conversation import settlements
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine.providers.silence import ModelStalled
from flue_workers.ids import new_id

log = logging.getLogger(__name__)

#: Tries in a row that get nothing from the model. Any new text starts the count again.
MOST_RETRIES = 3
_FIRST_PAUSE = 2.0
_TRANSIENT = (*TRANSIENT_MODEL_ERRORS, ModelRequestTimeout, ModelStalled)
_CONNECTION = (*_TRANSIENT, httpx2.TransportError)


def is_transient(error: BaseException) -> bool:
    if isinstance(error, FallbackExceptionGroup):
        return any(map(is_transient, error.exceptions))
    if isinstance(error, ModelQuotaExceededError):
        return False
    if isinstance(error, ModelHTTPError) and (error.status_code in (408, 429) or error.status_code >= 500):
        return True
    return isinstance(error, _CONNECTION)


def retry_pause(error: BaseException, retries_so_far: int) -> float:
    asked = error.retry_after if isinstance(error, ModelAPIError) else None
    if asked is not None:
        return asked * random.uniform(1, 1.1)
    return _FIRST_PAUSE * 2.0**retries_so_far * random.uniform(0.75, 1)


def settlement_for(error: BaseException) -> Settlement:
    """The provider's words may quote a prompt or a key, so they go to the log and not to the client."""
    ref = new_id("err")
    if isinstance(error, AgentRunError | FallbackExceptionGroup) or is_transient(error):
        causes = error.exceptions if isinstance(error, FallbackExceptionGroup) else [error]
        log.error("The reply failed (%s): %s", ref, "; ".join(map(str, causes)))
        return settlements.operation_failed(
            _summary(causes[-1]), ref, rejects_input=_rejects_input(causes[-1])
        )
    log.error("The agent's code raised an error (%s).", ref, exc_info=error)
    # Model adapters raise these for content that they cannot send, such as a PDF.
    return settlements.internal_error(ref, rejects_input=isinstance(error, UserError | NotImplementedError))


def _summary(error: BaseException) -> str:
    if isinstance(error, ModelHTTPError):
        return f"the model's provider answered HTTP {error.status_code}"
    if isinstance(error, ModelStalled):
        return "the model stopped responding"
    if isinstance(error, _CONNECTION):
        return "the model's provider could not be reached"
    return f"the model's answer could not be used ({type(error).__name__.lstrip('_')})"


def _rejects_input(error: BaseException) -> bool:
    if isinstance(error, ModelAuthenticationError | ModelNotFoundError):
        return False
    return isinstance(error, ModelRequestRejectedError) or (
        isinstance(error, ModelHTTPError) and error.status_code in (400, 413, 422)
    )
