"""Run functions as child processes, restart those that die, and leave none behind.

Children are forked, so they start with the libraries loaded, and they stay in the supervisor's process
group. The supervisor must hold no thread and no store connection when it forks.
"""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Protocol, Self

from flue_workers.cli.dev.janitor import STOP_SIGNALS, sweep_when_closed
from flue_workers.cli.failure import exit_on_setup_error

logger = logging.getLogger(__name__)

TICK = 0.05
MIN_SECONDS_BETWEEN_STARTS = 1


class Closeable(Protocol):
    def close(self) -> None: ...


class Stopped(Exception):
    """A signal asked the supervisor to stop. Leaving its `with` block swallows this."""


@dataclass(eq=False)
class Child:
    name: str
    launch: Callable[[], BaseProcess]
    process: BaseProcess
    started: float
    graceful: bool


class Supervisor:
    def __init__(self, *, handles: Sequence[Closeable], scratch: Path | None, grace: float) -> None:
        """Children close the `handles`, so that no orphan holds a port or a lock. `scratch` is removed."""
        self._handles = handles
        self._scratch = scratch
        self._grace = grace
        self._children: list[Child] = []
        self._stopping: list[BaseProcess] = []
        self._stop_requests = 0

    def __enter__(self) -> Self:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # Respect nohup.
                signal.signal(number, self._note_stop_request)
        pids, self._to_janitor = os.pipe()
        self._janitor = self._fork("janitor", lambda: sweep_when_closed(pids, self._scratch), None)
        os.close(pids)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self.stop([child for child in self._children if child.graceful])
        deadline = time.monotonic() + self._grace
        while self._still_stopping() and self._stop_requests < 2 and time.monotonic() < deadline:
            time.sleep(TICK)
        os.close(self._to_janitor)
        self._janitor.join()
        for process in (*self._stopping, *(child.process for child in self._children)):
            process.kill()  # In case the janitor itself was killed.
            process.join()
        return kind is Stopped

    def start(
        self, name: str, run: Callable[[], None], *, keep: Closeable | None = None, graceful: bool = True
    ) -> Child:
        """A graceful child gets SIGTERM and time to finish. The others outlast those, then are killed."""

        def launch() -> BaseProcess:
            return self._fork(name, run, keep)

        self._children.append(Child(name, launch, launch(), time.monotonic(), graceful))
        return self._children[-1]

    def stop(self, children: Sequence[Child]) -> None:
        """Send them SIGTERM, and do not wait for them or start them again."""
        for child in children:
            self._children.remove(child)
            self._stopping.append(child.process)
            child.process.terminate()

    def wait_for(self, condition: Callable[[], bool], among: Sequence[Child] | None = None) -> Child | None:
        """Return None once the condition holds, or the first child to die, of all or of those given."""
        while not condition():
            if dead := [child for child in self._tick() if among is None or child in among]:
                return dead[0]
        return None

    def restart_dead_children(self) -> None:
        """Takes a moment, so that it can be called in a loop."""
        for child in self._tick():
            if time.monotonic() - child.started >= MIN_SECONDS_BETWEEN_STARTS:
                logger.warning("%s exited with status %s; restarting it", child.name, child.process.exitcode)
                child.process, child.started = child.launch(), time.monotonic()

    def check_for_stop(self) -> None:
        if self._stop_requests:
            raise Stopped

    def _tick(self) -> list[Child]:
        time.sleep(TICK)
        self._still_stopping()
        dead = [child for child in self._children if not child.process.is_alive()]
        self.check_for_stop()
        return dead

    def _still_stopping(self) -> bool:
        self._stopping = [process for process in self._stopping if process.is_alive()]
        return bool(self._stopping)

    def _note_stop_request(self, *_: object) -> None:
        self._stop_requests += 1

    def _fork(self, name: str, run: Callable[[], None], keep: Closeable | None) -> BaseProcess:
        def in_child() -> None:
            if name != "janitor":
                # The child enlists itself: the supervisor could be killed right after the fork.
                os.write(self._to_janitor, b"%d\n" % os.getpid())
                for number in STOP_SIGNALS:
                    if signal.getsignal(number) is not signal.SIG_IGN:
                        signal.signal(number, signal.SIG_DFL)
            os.close(self._to_janitor)
            for handle in self._handles:
                if handle is not keep:
                    handle.close()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            with exit_on_setup_error():
                run()

        process = multiprocessing.get_context("fork").Process(target=in_child, name=name)
        # Until the child has dropped our handlers, they would swallow a signal meant for it.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        return process
