"""`dev --debug`: this process, which has the terminal and which an IDE started, runs the attempts.

The rest of the worker is another process. Its heartbeat goes on while a debugger holds every thread here.
"""

import os
import signal
import socket
import sys
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from flue_workers.cli.dev.janitor import STOP_SIGNALS
from flue_workers.cli.dev.stack import Stack
from flue_workers.pool.app_summary import AppSummary
from flue_workers.pool.commands import run_attached_child
from flue_workers.pool.service import Service

#: Paused code cannot hand its work over, so a stop does not wait for it any longer than this.
_STOP_SECONDS = 3


def serve_with_debugger(stack: Stack, listener: socket.socket, summary: AppSummary) -> None:
    ours, theirs = socket.socketpair()
    stack.settings.processes = 1
    with ours, stack.running(listener, private=[ours, theirs]):
        with theirs:
            worker = stack.start_worker(summary, attached_child=theirs)
        stack.start_api(debug=True)
        banner = stack.start_flower(summary, debug=True)
        threading.Thread(target=_print_when_serving, args=[stack, banner], daemon=True).start()
        _on_stop_signal(worker.process.terminate)
        run_attached_child(Service(stack.target, stack.settings, summary, is_debugged=True), ours)


def _print_when_serving(stack: Stack, banner: str) -> None:
    while not stack.is_serving():
        time.sleep(0.05)
    print(banner, flush=True)


def _on_stop_signal(stop_worker: Callable[[], None]) -> None:
    terminal = termios.tcgetattr(sys.stdin) if sys.stdin.isatty() else None

    def exit_now() -> None:
        if terminal:
            with suppress(termios.error):  # pdb's prompt turns the terminal's echo off while it reads.
                termios.tcsetattr(sys.stdin, termios.TCSANOW, terminal)
        os._exit(0)  # The janitor ends the other processes.

    def stop(*_: object) -> None:
        stop_worker()
        timer = threading.Timer(_STOP_SECONDS, exit_now)
        timer.daemon = True
        timer.start()

    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
