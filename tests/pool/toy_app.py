"""The asyncio pool with toy tasks. Every process appends what happens to one journal file."""

import asyncio
import ctypes
import json
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import anyio.to_thread
from celery.bin.celery import celery as celery_command

from flue_workers.pool.asyncio_pool.app import AsyncioCelery
from flue_workers.pool.asyncio_pool.child_process import retire_this_process
from flue_workers.pool.asyncio_pool.config import PoolConfig
from flue_workers.pool.asyncio_pool.worker import AsyncioWorker
from flue_workers.pool.broker import broker_configuration, plain_queue

FOREVER = 300


def note(event, **fields):
    with Path("journal").open("a") as journal:
        journal.write(json.dumps({"event": event, "pid": os.getpid(), **fields}) + "\n")


class Hooks:
    async def start(self, lane):
        if Path("cannot-start").exists():
            note("cannot-start")
            raise RuntimeError("Cannot start.")
        while Path("slow-start").exists():
            time.sleep(0.02)
        self.draining = asyncio.Event()
        note("child", threads=threading.active_count())
        return self

    def drain(self):
        note("drain")
        self.draining.set()

    async def close(self):
        note("close")


class Observer:
    def on_failure(self, task, kwargs, failure):
        note("failure", job=kwargs.get("job"), failure=failure.name)

    def on_revoke(self, task, kwargs):
        note("revoke", job=kwargs["job"])

    def on_drain(self):
        note("draining")


class ToyWorker(AsyncioWorker):
    def on_consumer_ready(self, consumer):
        self.pool.observer = Observer()
        self.pool.when_started(lambda: note("ready"))


async def released(job):
    while not Path(f"release-{job}").exists():
        await asyncio.sleep(0.02)


async def act(hooks, job, how="return", isolate=False, tenant=None):
    note("start", job=job)
    match how:
        case "wait":
            await released(job)
        case "wait for drain":
            await hooks.draining.wait()
        case "raise":
            raise MemoryError("no room")
        case "exit":
            raise SystemExit(3)
        case "crash":
            await released(job)
            os.kill(os.getpid(), signal.SIGKILL)
        case "swallow cancellation":
            while not Path(f"release-{job}").exists():
                with suppress(asyncio.CancelledError):
                    await released(job)
        case "sleep in a thread":
            try:
                await asyncio.to_thread(time.sleep, FOREVER)
            finally:
                retire_this_process()
        case "block the loop":
            time.sleep(FOREVER)
        case "block until released":
            while not Path(f"release-{job}").exists():
                time.sleep(0.02)
        case "hold the GIL":
            ctypes.PyDLL(None).sleep(FOREVER)  # To the interpreter, the same as spinning in C.
        case "fill threads":
            for run_in_thread in (asyncio.to_thread, anyio.to_thread.run_sync):
                barrier = threading.Barrier(1000, timeout=60)
                await asyncio.gather(*(run_in_thread(barrier.wait) for _ in range(barrier.parties)))
    note("end", job=job)
    return job


def build(redis_url, **config):
    config = {"slots": 100, "shutdown_grace": 60} | config
    celery = AsyncioCelery(
        "toy",
        PoolConfig(
            before_forking=lambda: note("preload"),
            after_forking=lambda: None,
            start_child=Hooks().start,
            **config,
        ),
        **broker_configuration(redis_url, "toy:"),
        task_queues=[plain_queue("work")],
        task_default_queue="work",
    )
    celery.worker_cls = ToyWorker
    celery.add_task("act", act)
    celery.add_task("control", act, control=True)
    return celery


def run_celery(args, directory, redis_url, config, env):
    """The `celery` command on this app, as a process group of its own."""
    os.setsid()
    os.chdir(directory)
    os.environ.update(env)
    with Path(f"{args[0]}.log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    celery_command.main(args, default_map={"app": build(redis_url, **config)})
