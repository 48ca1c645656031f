"""PostgreSQL, Redis, a scripted model, API replicas and workers, all private and on loopback."""

import json
import shutil
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

from ops.chaos_run.evidence import Effect
from tests.support import Cluster, PostgresServer, Proxy, RedisServer, ScriptedModel, free_port, until
from tests.support.cluster import live_workers

APP = "ops.chaos_run.app:app"
APIS = ("api-1", "api-2")
WORKERS = ("worker-1", "worker-2", "worker-3")
#: These reach the stores through proxies that can be cut. Proxying all would take much of the CPU.
PROXIED = ("api-1", "worker-1")
_START_PATIENCE = 90


class Deployment:
    def __init__(self, app: str = APP, apis: tuple[str, ...] = APIS, **env: str) -> None:
        self._app, self._env = app, env
        self._stack = ExitStack()
        self._starting = threading.Lock()
        self._logs: list[tuple[str, Path]] = []
        self.ports: dict[str, int] = {name: free_port() for name in apis}
        self.processes: dict[str, Any] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.postgres = stack.enter_context(PostgresServer())
            self.redis = stack.enter_context(RedisServer())
            self.model = stack.enter_context(ScriptedModel())
            self.database_url: str = self.postgres.create_database()
            urls = {"postgres": self.database_url, "redis": self.redis.url}
            self.proxies = {
                (name, store): stack.enter_context(Proxy(url))
                for name in PROXIED
                for store, url in urls.items()
            }
            self._cluster = Cluster(
                self._app, database_url=self.database_url, redis_url=self.redis.url, model=self.model
            )
            stack.callback(self._cluster.close)
            self._effects = self._cluster.directory / "effects.jsonl"
            self._effects.touch()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start(self, *names: str) -> None:
        """Start or replace those processes side by side, and wait until all are ready."""
        for name in names:
            self._launch(name)
        for name in names:
            until(partial(self._is_ready, name), f"{name} to be ready", timeout=_START_PATIENCE)

    def effects(self) -> list[Effect]:
        *whole_lines, _ = self._effects.read_text().split("\n")
        return [Effect(**json.loads(line)) for line in whole_lines]

    def keep_logs(self, folder: Path) -> None:
        for number, (name, log) in enumerate(self._logs):
            shutil.copy(log, folder / f"{number:03}-{name}.log")

    def _is_ready(self, name: str) -> bool:
        process = self.processes[name]
        if not process.running:
            # A command gives up if a store is down as it starts, and leaves the retry to its supervisor.
            assert "Cannot reach" in process.log(), f"{name} did not start:\n{process.log()}"
            self._launch(name)
            return False
        return bool(live_workers(process.url) >= 0 if process.url else "is ready, with" in process.log())

    def _launch(self, name: str) -> None:
        env = {"CHAOS_EFFECTS": self._effects, "CHAOS_PROCESS": name, **self._env}
        if name in PROXIED:
            env["FLUE_DATABASE_URL"] = self.proxies[name, "postgres"].url
            env["FLUE_REDIS_URL"] = self.proxies[name, "redis"].url
        with self._starting:
            if name in self.ports:
                self.processes[name] = self._cluster.api(port=self.ports[name], env=env, wait=False)
            else:
                self.processes[name] = self._cluster.worker(env=env, wait=False)
            self._logs.append((name, self.processes[name].log_path))
