"""Names the user's `async` function that holds up the event loop, and with it every reply in the process."""

import asyncio
import inspect
import logging
import sys
import threading
import time
import traceback
from contextlib import suppress
from types import FrameType

from flue_workers.user_code import is_users_file

log = logging.getLogger(__name__)

_SECONDS = 1
#: What calls a tool. The app itself may be an installed package, so its files' place does not tell.
_CALLERS = {"flue_workers", "pydantic_ai", "pydantic_graph", "anyio", *sys.stdlib_module_names}
_MODEL_CLIENTS = {"openai", "anthropic", "google", "httpx2", "httpcore2"}
_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def report_blocking_code() -> None:
    """Watch the running loop, from a thread, for as long as it runs."""
    arguments = (asyncio.get_running_loop(), threading.get_ident())
    threading.Thread(target=_watch, args=arguments, name="blocked loop", daemon=True).start()


def _watch(loop: asyncio.AbstractEventLoop, thread: int) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        while True:
            time.sleep(_SECONDS / 2)
            answered, running = threading.Event(), asyncio.current_task(loop)
            loop.call_soon_threadsafe(answered.set)
            # A loop that is merely busy is slow to answer too, but moves from task to task.
            if not answered.wait(_SECONDS) and running and running is asyncio.current_task(loop):
                _report(sys._current_frames()[thread])
                answered.wait()


def _report(innermost: FrameType) -> None:
    frames = [frame for frame, _ in traceback.walk_stack(innermost)]
    suspects = [
        frame for frame in frames if frame.f_code.co_flags & _ASYNC and _package(frame) not in _CALLERS
    ]
    if not suspects or _package(suspects[-1]) in _MODEL_CLIENTS:
        return
    own = frames[: frames.index(suspects[-1]) + 1]
    place = next((frame for frame in own if is_users_file(frame.f_code.co_filename)), suspects[-1])
    log.warning(
        "The async function %s has blocked the event loop for over %d s, at %s:%d. Every reply in this "
        "process waits meanwhile. Make the tool a plain `def`, which runs in a thread, or await an async "
        "call in that place.",
        suspects[-1].f_code.co_name,
        _SECONDS,
        place.f_code.co_filename,
        place.f_lineno,
    )


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
