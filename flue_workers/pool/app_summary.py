"""Learns what an app holds by importing it in a throwaway process.

A fork keeps no threads, so a thread pool or log listener that the app makes at import would be dead in every
process forked afterwards. A process that forks therefore never imports the app, and goes by this summary.
"""

import logging
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from flue_workers.app import App
from flue_workers.app_loader import load_app
from flue_workers.errors import SetupError
from flue_workers.user_code import is_users_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AppSummary:
    #: Each agent's queue.
    queues: dict[str, str]
    #: The agents that have a model and no parent.
    chat_agents: list[str]
    has_authorizer: bool
    has_tracer_provider: bool
    #: The modules that it uses and that are safe to import before a fork.
    libraries: list[str]


def summarize(app: App) -> AppSummary:
    """Raises `SetupError` if a worker could not serve the app."""
    from opentelemetry import trace

    from flue_workers.engine.agent.preloading import libraries_used_by
    from flue_workers.engine.monitoring import trace_export

    app.check()
    trace_export.is_wanted()
    return AppSummary(
        queues={name: agent.queue for name, agent in app.agents.items()},
        chat_agents=[name for name, agent in app.agents.items() if agent.model_loop and not agent.parents],
        has_authorizer=app.authorizer is not None,
        has_tracer_provider=not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider),
        libraries=libraries_used_by(app),
    )


class TrialImport:
    """Starts at once, so that the caller can do its own imports meanwhile. It forks, so have no threads."""

    def __init__(self, target: str) -> None:
        #: The user's files that the import read, whether or not it worked. `summary` fills it.
        self.files: set[str] = set()
        self.started_at = time.time()
        self._target = target
        self._answer, theirs = multiprocessing.Pipe(duplex=False)
        self._pid = os.fork()
        if self._pid == 0:
            try:
                _import_and_report(target, theirs)
            finally:
                os._exit(0)
        theirs.close()

    def summary(self, while_waiting: Callable[[], object] = lambda: None) -> AppSummary:
        try:
            while not self._answer.poll(0.05):
                while_waiting()
            outcome, details, self.files = self._answer.recv()
        except EOFError:
            outcome, details = f"The process that imported {self._target} crashed. Import it yourself.", ""
        finally:
            self._answer.close()
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        if isinstance(outcome, AppSummary):
            return outcome
        log.debug("%s", details)
        raise SetupError(outcome)


def _import_and_report(target: str, parent: Connection) -> None:
    # What the app prints as it is imported will be seen from the processes that serve it.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    opened: set[str] = set()

    def note_reads(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and arguments[1] == "r" and isinstance(arguments[0], str | os.PathLike):
            opened.add(str(arguments[0]))

    sys.addaudithook(note_reads)
    outcome: AppSummary | str
    try:
        outcome, details = summarize(load_app(target)), ""
    except SetupError as error:
        outcome, details = str(error), traceback.format_exc()
    # A module that was loaded from its cached bytecode is never opened.
    for module in list(sys.modules.values()):
        with suppress(TypeError):
            opened.add(vars(module).get("__file__") or "<none>")
    files = {os.path.abspath(name) for name in list(opened) if is_users_file(name)}  # noqa: PTH100
    parent.send((outcome, details, files))
