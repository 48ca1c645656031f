"""How long to wait before a model request is tried again."""

import random
from collections.abc import Sequence

from pydantic_ai.exceptions import ModelAPIError

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0
#: A provider gives all of its clients the same time, so each goes up to this much later.
_SPREAD = 0.25


def pause_after(errors: Sequence[BaseException], retries_so_far: int, time_left: float) -> float | None:
    """The longer of the backoff and what the provider asked for. None if no retry fits in `time_left`.

    `errors` has one for each model of a fallback, of which the first to be free will do.
    """
    asked = min((each.retry_after or 0) if isinstance(each, ModelAPIError) else 0 for each in errors)
    if time_left <= 0 or asked > time_left:
        return None
    backoff = min(_FIRST_PAUSE * 2 ** min(retries_so_far, 16), _LONGEST_PAUSE)
    pause: float = max(backoff * random.uniform(0.5, 1), asked * random.uniform(1, 1 + _SPREAD))
    return min(pause, time_left)
