"""What `breakpoint()` does in a process that serves the app, and what must not run out during a pause."""

import inspect
import logging
import os
import sys
import traceback

from flue_workers.app import App

log = logging.getLogger(__name__)

_A_WEEK = 7 * 24 * 3600


def allow_pauses(app: App) -> None:
    """Lift the app's time limits, and have `breakpoint()` open the terminal's debugger."""
    for agent in app.agents.values():
        agent.timeout = max(agent.timeout, _A_WEEK)
        agent.stall_timeout = max(agent.stall_timeout, _A_WEEK)
        agent.tool_timeout = None
    if _has_default_hook():
        sys.breakpointhook = _pause


def skip_breakpoints() -> None:
    """With no terminal to read, pdb would raise BdbQuit, which the model would take for the tool's error."""
    if _has_default_hook():
        sys.breakpointhook = _skip


def _has_default_hook() -> bool:
    """An IDE, or PYTHONBREAKPOINT, may have chosen another debugger."""
    return sys.breakpointhook is sys.__breakpointhook__ and not os.environ.get("PYTHONBREAKPOINT")


def _pause(*_: object, **__: object) -> None:
    import pdb

    here = inspect.currentframe()
    # By default pdb keeps Ctrl-C for itself after `continue`, and it could no longer stop the server.
    pdb.Pdb(nosigint=True).set_trace(here and here.f_back)


def _skip(*_: object, **__: object) -> None:
    caller = traceback.extract_stack(limit=2)[0]
    log.warning(
        "Skipped the breakpoint() at %s:%s. To stop there, run `flue-workers dev` with --debug.",
        caller.filename,
        caller.lineno,
    )
