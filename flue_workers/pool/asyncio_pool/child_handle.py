"""The parent's handle on one child: the jobs that it holds, whether it answers, and how to end it."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from flue_workers.pool.asyncio_pool.job import Failure, Job, Lane
from flue_workers.pool.asyncio_pool.messages import Command, Message, Notice, Run, encode, receive
from flue_workers.pool.asyncio_pool.zygote import Process, Zygote

CLOSING_SECONDS = 3
BLOCKED_SECONDS = 2
REMEMBERED_KEYS = 2000


class ChildHandle:
    def __init__(self, lane: Lane, attached: socket.socket | None = None) -> None:
        self.lane = lane
        self.attached = attached
        """Set for a process that the pool did not fork. It is never judged by its silence."""
        self.jobs: dict[str, Job] = {}
        self.unstarted: dict[str, Job] = {}
        """Those of `jobs` that it has not begun."""
        self.recent_keys: dict[str, None] = {}
        """The affinity keys of the jobs that it was given last, oldest first."""
        self.ready = False
        self.retired = False
        """It gets no new jobs, and is stopped once it has none."""
        self.stopping = False
        self.killed = False
        self.overdue = False
        """A job passed its hard limit here and may still be running."""
        self.has_unstoppable_code = False
        self.unanswered_since: float | None = time.monotonic()

        self.seconds_left = float("inf")
        """Until the watchdog kills it, once it is retired."""
        self.silent_seconds = 0
        """The watchdog's ticks since it last answered."""

        self.memory_at_start = 0
        self.memory_checked_at = 0.0

        self._jobs_are_bystanders = False
        self._process: Process | None = None
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()

    @property
    def pid(self) -> int:
        return self._process.pid if self._process else 0

    @property
    def in_service(self) -> bool:
        return not (self.retired or self.killed)

    @property
    def is_blocked(self) -> bool:
        return self.ready and self.silent_seconds >= BLOCKED_SECONDS

    @property
    def lag(self) -> float:
        """Seconds since it was sent something that it has not answered."""
        return 0 if self.unanswered_since is None else time.monotonic() - self.unanswered_since

    def memory(self) -> int:
        """Its resident bytes, or 0 if that cannot be known."""
        with suppress(psutil.Error):
            return int(psutil.Process(self.pid).memory_info().rss) if self.pid else 0
        return 0

    def add(self, job: Job) -> None:
        self.jobs[job.id] = self.unstarted[job.id] = job
        if key := job.affinity_key:
            self.recent_keys[key] = None
            if len(self.recent_keys) > REMEMBERED_KEYS:
                del self.recent_keys[next(iter(self.recent_keys))]

    def ask(self, message: Run | Command) -> None:
        """Send something that a healthy loop answers at once."""
        self._outbox.put_nowait(encode(message))
        if self.unanswered_since is None:
            self.unanswered_since = time.monotonic()

    def retire(self, seconds: float) -> None:
        if not self.retired:
            self.retired = True
            self.seconds_left = seconds
            self._outbox.put_nowait(encode(Command.DRAIN))

    def stop(self) -> None:
        if not self.stopping:
            self.retired = self.stopping = True
            self.seconds_left = CLOSING_SECONDS
            self._outbox.put_nowait(encode(Command.STOP))

    def kill(self, *, blame_its_jobs: bool = False) -> None:
        if not self.killed:
            self.killed = True
            self._jobs_are_bystanders = not blame_its_jobs
        if self._process:
            self._process.kill()
        elif self.attached:
            _stop_reading(self.attached)

    def failure_of_its_jobs(self) -> Failure:
        if self._jobs_are_bystanders:
            return Failure.BYSTANDER
        suspects = len(self.jobs) - len(self.unstarted) + self.has_unstoppable_code
        return Failure.CRASHED_ALONE if suspects == 1 else Failure.CRASHED_AMONG_OTHERS

    async def run(self, zygote: Zygote, on_message: Callable[["ChildHandle", Message], None]) -> int | None:
        """Fork the process and relay all that it says. Returns its exit code, or None if it never ran."""
        if self.attached:
            with self.attached:
                await self._relay(self.attached, on_message)
            return None
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                self._process = await zygote.fork(theirs, self.lane)
            if self._process is None:
                return None
            if self.killed:
                self._process.kill()
            # A process that the child forked may keep the socket open after the child's death.
            self._process.exit_code.add_done_callback(lambda _: _stop_reading(ours))
            await self._relay(ours, on_message)
        self._process.kill()  # It is of no use without its socket.
        self.unanswered_since = float("-inf")
        return await self._process.exit_code

    async def _relay(
        self, channel: socket.socket, on_message: Callable[["ChildHandle", Message], None]
    ) -> None:
        channel.setblocking(False)
        writer = asyncio.create_task(self._write(channel))
        async for message in receive(channel):
            if message is not Notice.RETIRE:  # A thread can send that while the loop is blocked.
                self.unanswered_since = None
                self.silent_seconds = 0
            on_message(self, message)
        writer.cancel()
        await asyncio.wait([writer])

    async def _write(self, channel: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            while True:
                await loop.sock_sendall(channel, await self._outbox.get())


def _stop_reading(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.shutdown(socket.SHUT_RD)
