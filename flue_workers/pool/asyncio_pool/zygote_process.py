"""The zygote's side: fork on request, report exits, and take every child along when the parent dies.

It runs no user code and has no threads, so it can kill children that could never notice the loss themselves.
"""

import logging
import os
import selectors
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from flue_workers.pool.asyncio_pool.job import Lane
from flue_workers.pool.asyncio_pool.messages import Exited, Forked, send_now

log = logging.getLogger(__name__)

ChildMain = Callable[[socket.socket, Lane], None]

GROUP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()


def exit_now(code: int) -> NoReturn:
    """Leave without joining threads or running the exit handlers inherited from the parent."""
    flush_output()
    os._exit(code)


def run_and_exit(main: Callable[[], None]) -> NoReturn:
    """A forked process must never unwind into the stack that it inherited."""
    try:
        main()
    except BaseException:
        log.exception("Pool process %d failed", os.getpid())
        exit_now(1)
    exit_now(0)


class ZygoteProcess:
    def __init__(self, parent: socket.socket, child_main: ChildMain) -> None:
        self._parent = parent
        self._child_main = child_main
        self._children: set[int] = set()
        self._signalled, self._signaller = socket.socketpair()
        self._selector = selectors.PollSelector()

    def serve(self) -> None:
        # Handlers that do nothing. SIG_IGN would be inherited by the programs that a tool runs.
        for number in (*GROUP_SIGNALS, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        self._signaller.setblocking(False)
        signal.set_wakeup_fd(self._signaller.fileno(), warn_on_full_buffer=False)
        self._selector.register(self._parent, selectors.EVENT_READ)
        self._selector.register(self._signalled, selectors.EVENT_READ)
        try:
            with suppress(ConnectionError):
                self._serve_until_parent_leaves()
        finally:
            for pid in self._children:
                os.kill(pid, signal.SIGKILL)
            for pid in self._children:
                os.waitpid(pid, 0)

    def _serve_until_parent_leaves(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.fileobj is self._signalled:
                    self._signalled.recv(4096)
                    self._reap()
                    continue
                request, descriptors, _, _ = socket.recv_fds(self._parent, 1, 1)
                if not request:
                    return
                with socket.socket(fileno=descriptors[0]) as channel:
                    send_now(self._parent, Forked(self._fork(channel, Lane(request[0]))))

    def _fork(self, channel: socket.socket, lane: Lane) -> int | None:
        try:
            pid = os.fork()
        except OSError as error:
            log.error("Cannot fork a pool process: %s", error)
            return None
        if pid == 0:
            run_and_exit(lambda: self._become_child(channel, lane))
        self._children.add(pid)
        return pid

    def _become_child(self, channel: socket.socket, lane: Lane) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for inherited in (self._parent, self._signalled, self._signaller):
            inherited.close()
        channel.set_inheritable(False)
        self._child_main(channel, lane)

    def _reap(self) -> None:
        while self._children:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            self._children.discard(pid)
            send_now(self._parent, Exited(pid, os.waitstatus_to_exitcode(status)))
