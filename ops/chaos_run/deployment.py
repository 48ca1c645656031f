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
from tests.webhooks.endpoint import Endpoint

APP = "ops.chaos_run.app:app"
APIS = ("api-1", "api-2")
WORKERS = ("worker-1", "worker-2", "worker-3")
#: These reach each store through a proxy of their own, which can be cut.
PROXIED = ("api-1", "worker-1")
_START_PATIENCE = 90


class Deployment:
    def __init__(self, app: str = APP, apis: tuple[str, ...] = APIS, **env: str) -> None:
        self._app, self._env = app, env
        self._stack = ExitStack()
        #: Servers that faults have started. They outlive the processes that use them.
        self._successors = ExitStack()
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
            # The rest find Redis at one address that can move, and PostgreSQL at either of two.
            self.proxies["rest", "redis"] = stack.enter_context(Proxy(self.redis.url))
            self._spare_port = free_port()
            self.model_proxy = stack.enter_context(Proxy(self.model.url))
            self.failing_model = stack.enter_context(Endpoint())
            self._cluster = Cluster(
                self._app,
                database_url=self.database_url.replace("@", f"@127.0.0.1:{self._spare_port},"),
                redis_url=self.proxies["rest", "redis"].url,
                model=self.model_proxy,
            )
            stack.callback(self._cluster.close)
            self._effects = self._cluster.directory / "effects.jsonl"
            self._effects.touch()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._successors.close()

    def start(self, *names: str) -> None:
        """Start or replace those processes side by side, and wait until all are ready."""
        for name in names:
            self._launch(name)
        for name in names:
            until(partial(self._is_ready, name), f"{name} to be ready", timeout=_START_PATIENCE)

    def swap_redis_roles(self) -> None:
        """The old primary stays up as a replica, so its open connections answer READONLY for good."""
        old, new = self.redis, self._successors.enter_context(RedisServer())
        new.follow(old)
        with new.client() as client:
            until(lambda: client.info("replication")["master_link_status"] == "up", "the replica to catch up")
        new.follow(None)
        self.redis = new
        self._point_at("redis", new.url)
        old.follow(new)

    def start_standby(self) -> Any:
        standby = self.postgres.standby(self._spare_port)
        self._successors.callback(standby.close)
        return standby

    def promote(self, standby: Any) -> None:
        """Crash the primary, and put its synchronous standby in its place."""
        old, self.postgres, self._spare_port = self.postgres, standby, self.postgres.port
        old.kill()
        self._point_at("postgres", standby.url())
        standby.promote()
        old.close()

    def effects(self) -> list[Effect]:
        *whole_lines, _ = self._effects.read_text().split("\n")
        return [Effect(**json.loads(line)) for line in whole_lines]

    def keep_logs(self, folder: Path) -> None:
        for number, (name, log) in enumerate(self._logs):
            shutil.copy(log, folder / f"{number:03}-{name}.log")

    def _point_at(self, store: str, url: str) -> None:
        for (_, kind), proxy in self.proxies.items():
            if kind == store:
                proxy.point_at(url)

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
