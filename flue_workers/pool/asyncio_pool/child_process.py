"""A child's side: one event loop that runs the jobs it is sent."""

import asyncio
import os
import signal
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import anyio.to_thread
import uvloop
from celery.app.trace import build_tracer

from flue_workers.open_files import raise_open_file_limit
from flue_workers.pool.asyncio_pool.config import ChildHooks, PoolConfig
from flue_workers.pool.asyncio_pool.greenlets import run_suspendable
from flue_workers.pool.asyncio_pool.job import Lane
from flue_workers.pool.asyncio_pool.messages import (
    Command,
    Declined,
    Message,
    Notice,
    Raised,
    Returned,
    Run,
    Started,
    receive,
    send_now,
)
from flue_workers.pool.asyncio_pool.turnstile import Turnstile
from flue_workers.pool.asyncio_pool.zygote_process import GROUP_SIGNALS, exit_now

MIN_THREADS = 1000


def retire_this_process() -> None:
    """Have this child replaced, and ended once its jobs have left. Only that can stop an abandoned thread.

    Any thread may call it. Outside a child it does nothing.
    """
    if ChildProcess.current:
        ChildProcess.current.send(Notice.RETIRE)


class ChildProcess:
    current: ClassVar["ChildProcess | None"] = None
    hooks: ChildHooks

    def __init__(self, celery: Any, hostname: str) -> None:
        """It can be made once before the fork, and then run in every child."""
        self._config: PoolConfig = celery.pool_config
        self._tracers = {
            name: build_tracer(name, celery.tasks[name], hostname=hostname, app=celery)
            for name in celery.lanes
        }
        self._sending = threading.Lock()
        self._jobs: set[asyncio.Task[None]] = set()
        self._turnstile = Turnstile()
        self._owes_answer = False

    def run(self, parent: socket.socket, lane: Lane) -> None:
        """Returns when the parent says to stop, or has gone."""
        ChildProcess.current = self
        os.register_at_fork(after_in_child=_leave_the_pool)
        raise_open_file_limit()  # Each slot may hold a connection to a model.
        self._parent = parent
        self._parent.setblocking(False)
        self._config.after_forking()
        # Not `uvloop.run`, whose clean-up waits for stuck tasks and threads.
        uvloop.new_event_loop().run_until_complete(self._serve(lane))

    def send(self, message: Message) -> None:
        with self._sending:
            try:
                send_now(self._parent, message)
            except ConnectionError:
                exit_now(1)

    async def _serve(self, lane: Lane) -> None:
        loop = asyncio.get_running_loop()
        _raise_thread_limits(max(MIN_THREADS, self._config.slots) * 2)
        self.hooks = await self._config.start_child(lane)
        self.send(Notice.READY)
        async for message in receive(self._parent):
            match message:
                case Run():
                    job = loop.create_task(self._run_job(message), name=message.job_id)
                    self._jobs.add(job)
                    job.add_done_callback(self._jobs.discard)
                    if self._turnstile.is_busy and not self._owes_answer:
                        # Or the parent would take the job's wait for a blocked loop.
                        self._owes_answer = True
                        loop.call_soon(self._answer)
                case Command.PING:
                    self.send(Notice.PONG)
                case Command.DRAIN:
                    self.hooks.drain()
                case Command.STOP:
                    await self.hooks.close()
                    return

    def _answer(self) -> None:
        self._owes_answer = False
        self.send(Notice.PONG)

    async def _run_job(self, run: Run) -> None:
        if not await self._turnstile.pass_through(run.start_by, is_express=run.is_express):
            self.send(Declined(run.job_id, run.start_by))
            return
        self.send(Started(run.job_id))
        soft_timer = _cancel_current_task_at(run.soft_deadline)
        try:
            self.send(await self._trace(run))
        finally:
            if soft_timer:
                soft_timer.cancel()

    async def _trace(self, run: Run) -> Returned | Raised:
        request = run.request
        try:
            value, failure, seconds, text = await run_suspendable(
                self._tracers[run.task], run.job_id, request["args"], request["kwargs"], request
            )
        except Exception as error:
            return Raised(run.job_id, repr(error), traceback.format_exc())
        if failure:
            return Raised(run.job_id, repr(failure.retval), str(value.traceback))
        return Returned(run.job_id, text, seconds)


def _cancel_current_task_at(deadline: float | None) -> asyncio.TimerHandle | None:
    task = asyncio.current_task()
    if deadline is None or task is None:
        return None
    return asyncio.get_running_loop().call_later(deadline - time.monotonic(), task.cancel)


def _raise_thread_limits(threads: int) -> None:
    """Sync tools wait in threads, and the defaults would let only a few dozen wait at once."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(threads))
    anyio.to_thread.current_default_thread_limiter().total_tokens = threads


def _leave_the_pool() -> None:
    """A process that user code forks is an ordinary one, which signals can stop."""
    ChildProcess.current = None
    for number in GROUP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
