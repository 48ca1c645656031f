"""What an operator is told of an exception: its words with keys masked, and the user's own lines."""

import logging
import os
import re
from traceback import FrameSummary, StackSummary, TracebackException

from flue_workers.conversation.encoding import Json, well_formed
from flue_workers.user_code import is_users_file

_LONGEST_MESSAGE = 4000
_MOST_FRAMES = 20
#: Where none of the frames is the user's.
_LIBRARY_FRAMES = 5
_MASK = "[masked]"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_SECRET = 8
_KEYS = re.compile(
    r"""
    \b(?: (?:sk|xai|gsk|hf|ghp|xox[a-z])[-_][\w*-]{8,} | AIza[\w-]{20,} | A[KS]IA[A-Z0-9]{16} )
    | \beyJ[\w-]+\.[\w-]+\.[\w-]*                                      # A JWT
    | (?P<label> \bbearer\s+ | (?:api[-_]?key|token|secret|password)["']?\s*[=:]\s*["']? | [?&]key= )
      [\w.~+/=-]{8,}
    | (?P<user> ://[^/\s:@]{0,200}: ) [^/\s@]+ (?=@)                   # A URL's password
    """,
    re.VERBOSE | re.IGNORECASE,
)


def cause_of(error: BaseException, *, with_traceback: bool = True) -> Json:
    cause = {"type": type(error).__name__.lstrip("_"), "message": _words(error)}
    return cause | ({"traceback": _traceback(error)} if with_traceback else {})


def log_cause(log: logging.Logger, level: int, what: str, cause: Json, error: BaseException) -> None:
    """FLUE_LOG_LEVEL=DEBUG adds the libraries' frames."""
    details = f"\n{cause['traceback']}" if "traceback" in cause else f" {cause['message']}"
    log.log(level, "%s%s", what, details, exc_info=error if log.isEnabledFor(logging.DEBUG) else None)


def masked(text: str) -> str:
    """`text` without the values of secret environment variables, or anything shaped like a key."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(value, _MASK)
    return _KEYS.sub(lambda match: (match["label"] or match["user"] or "") + _MASK, text)


def _words(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = "(its message could not be read)"
    # Masked before the last cut, which could leave half a key.
    return well_formed(masked(text[: 2 * _LONGEST_MESSAGE])[:_LONGEST_MESSAGE])


def _traceback(error: BaseException) -> str:
    """Python's own format, for the exception and those that led to it."""
    whole = TracebackException.from_exception(error)
    unvisited = [whole]
    while unvisited:
        each = unvisited.pop()
        each.stack = StackSummary.from_list(_telling_frames(each.stack))
        unvisited += filter(None, [each.__cause__, each.__context__, *(each.exceptions or ())])
    lines = (masked(line[: 2 * _LONGEST_MESSAGE])[:_LONGEST_MESSAGE] for line in whole.format())
    return well_formed("".join(lines)[-4 * _LONGEST_MESSAGE :].rstrip())


def _telling_frames(frames: list[FrameSummary]) -> list[FrameSummary]:
    """The user's frames, and the one that raised."""
    own = [frame for frame in frames[:-1] if is_users_file(frame.filename)]
    if not own and frames and not is_users_file(frames[-1].filename):
        return frames[-_LIBRARY_FRAMES:]
    return [*own, *frames[-1:]][-_MOST_FRAMES:]
