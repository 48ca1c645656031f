"""Serves the app, and replaces it when its files change.

A reload is a rolling deploy. A new API and worker start beside the old ones, which then get SIGTERM and hand
their replies over. If the new ones cannot start, the old ones stay.
"""

import logging
import mmap
import socket
from functools import partial
from pathlib import Path

from flue_workers.cli.dev.stack import Stack
from flue_workers.cli.dev.supervisor import Child
from flue_workers.cli.dev.watcher import Watcher
from flue_workers.cli.failure import one_line
from flue_workers.errors import SetupError
from flue_workers.pool.app_summary import AppSummary, TrialImport

log = logging.getLogger(__name__)


def serve_with_reloads(
    stack: Stack, listener: socket.socket, summary: AppSummary, trial: TrialImport
) -> None:
    watcher = Watcher(trial)
    with stack.running(listener):
        serving = _start(stack, summary)
        if dead := stack.supervisor.wait_for(stack.is_serving):
            raise _could_not_start(dead)
        # Flower comes last, so that its start does not delay the first reply or a recovery.
        print(stack.start_flower(summary), flush=True)
        while True:
            stack.supervisor.restart_dead_children()
            if changed := watcher.changes():
                serving = _reload(stack, serving, watcher, changed)


def _reload(stack: Stack, old: list[Child], watcher: Watcher, changed: list[Path]) -> list[Child]:
    trial = TrialImport(stack.target)
    try:
        new = _start(stack, stack.prepare(trial.summary(while_waiting=stack.supervisor.check_for_stop)))
    except SetupError as error:
        log.error("Not reloaded, so the last good code is still serving. %s", one_line(error))
        return old
    finally:
        watcher.add(trial)
    stack.supervisor.stop(old)
    # Until the old API has gone, it may accept a connection, or hold an idle one, and close it unanswered.
    _, api = old
    stack.supervisor.wait_for(lambda: not api.process.is_alive(), among=[])
    log.info("Reloaded after a change to %s.", ", ".join(path.name for path in changed[:3]))
    return new


def _start(stack: Stack, summary: AppSummary) -> list[Child]:
    """Start a worker and an API, and return them in that order once both have loaded the app."""
    ready = mmap.mmap(-1, 2)  # Anonymous memory is shared across a fork. Each process sets its own byte.
    children = [
        stack.start_worker(summary, partial(ready.__setitem__, 0, 1)),
        stack.start_api(partial(ready.__setitem__, 1, 1)),
    ]
    if dead := stack.supervisor.wait_for(lambda: all(ready[:]), among=children):
        stack.supervisor.stop(children)
        raise _could_not_start(dead)
    return children


def _could_not_start(child: Child) -> SetupError:
    return SetupError(f"{child.name} exited while starting. Its own message is above.")
