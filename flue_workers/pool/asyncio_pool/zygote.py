"""The parent's handle on the zygote, from which every child is forked.

The zygote is forked before the worker has threads or connections, so no child inherits a held lock, a socket
or SQLite state. It has the heavy libraries loaded, so a new child is soon ready, and shares their pages.
"""

import asyncio
import gc
import os
import signal
import socket
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from flue_workers.garbage import collect_less_often
from flue_workers.pool.asyncio_pool.job import Lane
from flue_workers.pool.asyncio_pool.messages import Exited, Forked, receive
from flue_workers.pool.asyncio_pool.zygote_process import ChildMain, ZygoteProcess, flush_output, run_and_exit


@dataclass
class Process:
    pid: int
    exit_code: asyncio.Future[int] = field(default_factory=asyncio.Future)

    def kill(self) -> None:
        if not self.exit_code.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class Zygote:
    def __init__(self, child_main: ChildMain) -> None:
        self._socket, theirs = socket.socketpair()
        self._forking: deque[asyncio.Future[Process | None]] = deque()
        self._processes: dict[int, Process] = {}
        flush_output()
        # A collection writes to every object that it visits, which would unshare their pages.
        gc.collect()
        gc.freeze()
        collect_less_often()
        self.pid = os.fork()
        if self.pid == 0:
            self._socket.close()
            run_and_exit(lambda: ZygoteProcess(theirs, child_main).serve())
        theirs.close()
        self._socket.setblocking(False)

    async def fork(self, channel: socket.socket, lane: Lane) -> Process | None:
        try:
            socket.send_fds(self._socket, [bytes([lane.value])], [channel.fileno()])
        except OSError:
            return None
        forked: asyncio.Future[Process | None] = asyncio.Future()
        self._forking.append(forked)
        return await forked

    async def listen(self) -> None:
        """Resolve forks and exits. It returns only if the zygote dies."""
        async for message in receive(self._socket):
            match message:
                case Forked(None):
                    self._forking.popleft().set_result(None)
                case Forked(int(pid)):
                    self._processes[pid] = Process(pid)
                    self._forking.popleft().set_result(self._processes[pid])
                case Exited(pid, code):
                    self._processes.pop(pid).exit_code.set_result(code)
        while self._forking:
            self._forking.popleft().set_result(None)
        for orphan in self._processes.values():
            orphan.kill()
            orphan.exit_code.set_result(-signal.SIGKILL)

    def close(self) -> None:
        self._socket.close()
        with suppress(ChildProcessError):
            os.waitpid(self.pid, 0)
