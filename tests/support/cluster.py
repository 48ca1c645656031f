"""A deployment made of real `flue-workers` processes."""

import os
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

import httpx2

from tests.support.conversation import Conversation, http
from tests.support.ports import free_port
from tests.support.process import Process

ROOT = Path(__file__).resolve().parents[2]
PROBE = ROOT / "examples/probe.py"
PROGRAM = Path(sys.executable).with_name("flue-workers")
LOG_TAIL = 20_000

open_clusters = []  # So that a failed test can show their logs.


class Cluster:
    """Starts processes that share stores and settings, and kills them all on `close`.

    `app` is `module:name` or a file, relative to the repository. The processes run in `directory`,
    and can import `tests.*`. They see `env` on top of a clean environment, in which None unsets a
    variable. Each starting method also takes `env`, and `exec=True` for a true exec of the command.
    """

    def __init__(self, app=PROBE, *, database_url=None, redis_url=None, model=None, token=None, env=None):
        self.app = app
        self.database_url, self.redis_url, self.token = database_url, redis_url, token
        self.directory = Path(tempfile.mkdtemp(prefix="flue-cluster-")).resolve()
        self.processes, self.apis, self.workers = [], [], []
        self.env = {
            **{name: value for name, value in os.environ.items() if not _is_configuration(name)},
            "PYTHONPATH": str(ROOT),
            "PYTHONUNBUFFERED": "1",
            "TMPDIR": self.directory,
            "FLUE_DATABASE_URL": database_url,
            "FLUE_REDIS_URL": redis_url,
            "FLUE_TOKEN": token,
            "FLUE_PROCESSES": "1",
            "MODEL_URL": model and model.url,
            **(env or {}),
        }
        open_clusters.append(self)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            print(self.logs(), file=sys.stderr)
        self.close()

    @property
    def url(self):
        """The first running API's URL."""
        return next(api.url for api in self.apis if api.running)

    def start(self, *, apis=1, workers=1):
        """Start that many of each side by side, and wait until all are ready."""
        started = [self.api(wait=False) for _ in range(apis)]
        started += [self.worker(wait=False) for _ in range(workers)]
        for process in started:
            self.wait_until_ready(process)
        return self

    def api(self, *args, port=None, app=None, wait=True, **options):
        """Start an API replica. Pass a dead replica's `port` to bring it back at the same URL."""
        process = self._serve("api", args, port, app, options)
        return self.wait_until_ready(process) if wait else process

    def worker(self, *args, app=None, wait=True, **options):
        """Start a worker. A killed one still counts as live for a lease, which can end the wait early."""
        process = self.spawn("worker", self._app(app), *args, **options)
        self.workers.append(process)
        return self.wait_until_ready(process) if wait else process

    def dev(self, *args, port=None, app=None, wait=True, **options):
        process = self._serve("dev", args, port, app, options)
        self.workers.append(process)
        return self.wait_until_ready(process) if wait else process

    def spawn(self, *args, env=None, cwd=None, stdin=os.devnull, exec=False, program=None):
        """Start `flue-workers ARGS`, or `program ARGS`, without waiting."""
        environment = {
            name: str(value) for name, value in (self.env | (env or {})).items() if value is not None
        }
        process = Process(
            args,
            env=environment,
            cwd=cwd or self.directory,
            log_path=self.directory / f"{len(self.processes)}.log",
            stdin=stdin,
            program=program or (PROGRAM if exec else None),
        )
        self.processes.append(process)
        return process

    def run(self, *args, **options):
        """Like `spawn`, but return once the process has exited."""
        process = self.spawn(*args, **options)
        process.wait()
        return process

    def wait_until_ready(self, process):
        """Wait for `/readyz`. Only an API can vouch for a worker, so without one this returns at once."""
        url = process.url or next((api.url for api in self.apis if api.running), None)

        def ready():
            wanted = sum(worker.running for worker in self.workers) if process in self.workers else 0
            return process.running and live_workers(url) >= wanted

        if url:
            process.wait_until(ready, f"{process} to be ready")
        return process

    def conversation(self, agent="probe", name=None, *, api=None):
        """A conversation with a fresh name, unless one is given."""
        name = secrets.token_hex(6) if name is None else name
        return Conversation.at(api.url if api else self.url, agent, name, token=self.token)

    def logs(self):
        return "\n".join(f"--- {process}\n{process.log()[-LOG_TAIL:]}" for process in self.processes)

    def close(self):
        if self in open_clusters:
            open_clusters.remove(self)
            for process in self.processes:
                process.kill()
            shutil.rmtree(self.directory, ignore_errors=True)

    def _serve(self, command, args, port, app, options):
        port = port or free_port()
        process = self.spawn(command, self._app(app), "--port", port, *args, **options)
        process.port, process.url = port, f"http://127.0.0.1:{port}"
        self.apis.append(process)
        return process

    def _app(self, app):
        app = str(app or self.app)
        return ROOT / app if app.endswith(".py") else app


def live_workers(url):
    """The count that `/readyz` gives, or -1 while that API is not ready."""
    try:
        response = http.get(f"{url}/readyz", timeout=2)
    except httpx2.TransportError:
        return -1
    return response.json()["workers"] if response.status_code == 200 else -1


def _is_configuration(name):
    """A developer's own stores and provider keys must not leak into a test."""
    return name.startswith(("FLUE_", "FLOWER_", "CELERY_", "OPENAI_", "ANTHROPIC_", "MODEL"))
