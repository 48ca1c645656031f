"""Clean up after the supervisor, however it ends.

The janitor is a process that reads pids from a pipe, of which the supervisor holds the other end.
When the pipe closes, on a normal exit or on SIGKILL alike, it kills whichever of them still run.
"""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import psutil

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def sweep_when_closed(pipe: int, scratch: Path | None) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    processes = []
    with os.fdopen(pipe) as pids:
        for pid in pids:
            with suppress(psutil.Error):
                processes.append(psutil.Process(int(pid)))  # It notices if the pid is reused.
    for process in processes:
        _kill_tree(process)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)


def _kill_tree(root: psutil.Process) -> None:
    with suppress(psutil.Error):
        root.suspend()  # Or it could replace a child between the listing and the kill.
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()
