"""Start `flue-workers` processes by forking one interpreter that has the libraries loaded.

Importing them takes seconds of CPU, and the suite starts hundreds of processes. Nothing preloaded reads
the environment: the child imports the app with its own, and runs the real command line.
The launcher kills what it started when its owner goes, even by SIGKILL.

This file is both the owner's handle (`Launcher`) and, run as a script, the launcher.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

PRELOADED = """
    alembic.command alembic.config asyncpg celery.app.base celery.apps.beat celery.apps.worker
    celery.bin.celery celery.worker.consumer cronsim dotenv fastapi flower.app genai_prices.data httpcore2
    httpx2 kombu.transport.redis openai.resources.chat.chat prometheus_client psutil pydantic_ai
    pydantic_ai.models.openai pydantic_ai.providers.openai pydantic_settings redis.asyncio rich.console
    sqlalchemy.dialects.postgresql.asyncpg sqlalchemy.dialects.sqlite sqlalchemy.ext.asyncio typer
    uvicorn uvloop websockets.server flue_api.serving flue_workers.pool.commands
    flue_workers.cli.main
"""


class Launcher:
    def __init__(self):
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        atexit.register(self._process.communicate)

    def spawn(self, args, *, env, cwd, log, stdin, program):
        """Return the pid of a new session leader. With a `program`, it is a true exec of that."""
        return self._ask(args=args, env=env, cwd=cwd, log=log, stdin=stdin, program=program)

    def poll(self, pid):
        """Reap the process if it has ended, and return its exit code; otherwise None."""
        return self._ask(poll=pid)

    def _ask(self, **request):
        with self._lock:
            print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())


@functools.cache
def launcher():
    return Launcher()


@functools.cache
def _preload():
    for name in PRELOADED.split():
        importlib.import_module(name)
    # A first run and a first tool build schemas and import more.
    importlib.import_module("flue_workers.engine.agent.preloading").preload([])
    importlib.import_module("pydantic_ai").Tool(_sample_tool)
    gc.freeze()  # Or each child's first collection would copy every page.


def _sample_tool(text: str):
    """A docstring to parse."""


def _serve():
    """Answer the owner. Return a request in each forked child, and None once the owner has gone."""
    alive = set()
    with os.fdopen(os.dup(0)) as requests, suppress(BrokenPipeError):
        for request in map(json.loads, requests):
            if "poll" in request:
                pid, status = os.waitpid(request["poll"], os.WNOHANG)
                alive.discard(pid)
                answer = os.waitstatus_to_exitcode(status) if pid else None
            else:
                if not request["program"]:
                    _preload()
                if (answer := _fork_session()) == 0:
                    return request
                alive.add(answer)
            print(json.dumps(answer))
    for pid in alive:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    return None


def _fork_session():
    """Fork, and return only once the child leads its own process group."""
    read_end, write_end = os.pipe()
    if (pid := os.fork()) == 0:
        os.setsid()
    os.close(write_end)
    os.read(read_end, 1)
    os.close(read_end)
    return pid


def _become(request):
    os.chdir(request["cwd"])
    log = os.open(request["log"], os.O_WRONLY | os.O_APPEND)
    stdin = os.open(request["stdin"], os.O_RDONLY)
    for source, target in ((stdin, 0), (log, 1), (log, 2)):
        os.dup2(source, target)
    os.close(log)
    os.close(stdin)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    if program := request["program"]:
        os.execvpe(program, [program, *request["args"]], request["env"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["flue-workers", *request["args"]]
    importlib.import_module("flue_workers.cli.main").main()


if __name__ == "__main__":
    sys.dont_write_bytecode = False  # Or every child would compile the product afresh.
    if child_request := _serve():
        _become(child_request)
    else:
        os._exit(0)  # Unloading the libraries would take a second.
