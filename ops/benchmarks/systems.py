"""Starts each system on fresh stores, as a deployment would: real processes, default settings, fsync on."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2

from tests.support import PROBE, PostgresServer, RedisServer, free_port, http, until

_PROGRAM = Path(sys.executable).with_name("flue-workers")
#: A peer installs itself the first time that it starts.
_PATIENCE = 600


@dataclass
class System:
    url: str
    #: The root of each process tree that counts towards its cost, by name.
    pids: dict[str, int]
    database_url: str = ""
    env: dict[str, str] = field(default_factory=dict)


class Bench:
    """`kit` holds the load driver and scripted model in tools/, and the peers in peers/."""

    def __init__(self, kit: Path, model_url: str) -> None:
        self.kit = kit
        self.model_url = model_url

    @contextmanager
    def start(self, name: str) -> Iterator[System]:
        with {"flue-workers": self.ours, "flue": self._flue, "dbos": self._dbos}[name]() as system:
            yield system

    @contextmanager
    def ours(self, workers: int = 1, *worker_options: str) -> Iterator[System]:
        with ExitStack() as stack:
            postgres, redis = (
                stack.enter_context(PostgresServer(fsync=True)),
                stack.enter_context(RedisServer()),
            )
            port, database_url = free_port(), postgres.create_database()
            env = {
                "FLUE_DATABASE_URL": database_url,
                "FLUE_REDIS_URL": redis.url,
                "MODEL_URL": self.model_url,
            }
            # As at every start but the first. A process that migrates keeps 20 MB of Alembic loaded.
            subprocess.run([_PROGRAM, "migrate"], env=os.environ | env, check=True, capture_output=True)
            pids = {"postgresql": postgres.pid, "redis": redis.pid}
            pids["api"] = stack.enter_context(running([_PROGRAM, "api", PROBE, "--port", port], env))
            for number in range(workers):
                pids[f"worker {number}"] = stack.enter_context(
                    running([_PROGRAM, "worker", PROBE, *worker_options], env)
                )
            url = f"http://127.0.0.1:{port}"
            until(
                lambda: (_answer(f"{url}/readyz") or {}).get("workers") == workers,
                "the workers",
                timeout=_PATIENCE,
            )
            yield System(url, pids, database_url, env)

    @contextmanager
    def _flue(self) -> Iterator[System]:
        with (
            tempfile.TemporaryDirectory() as folder,
            self._peer("flue", DB_FILE=f"{folder}/flue.db") as system,
        ):
            yield system

    @contextmanager
    def _dbos(self) -> Iterator[System]:
        with (
            PostgresServer(fsync=True) as postgres,
            self._peer("dbos", DATABASE_URL=postgres.create_database()) as system,
        ):
            system.pids["postgresql"] = postgres.pid
            yield system

    @contextmanager
    def _peer(self, name: str, **env: str) -> Iterator[System]:
        port = free_port()
        with running(
            [self.kit / "peers/run.sh", name], {**env, "PORT": str(port), "MODEL_URL": self.model_url}
        ) as pid:
            until(lambda: _answer(f"http://127.0.0.1:{port}/") is not None, name, timeout=_PATIENCE)
            yield System(f"http://127.0.0.1:{port}", {name: pid})

    def load(self, system: System, scenario: str, count: int | None = None) -> dict[str, Any]:
        command = [sys.executable, self.kit / "tools/load.py", scenario, system.url, "--seconds", 120]
        command += ["--count", count] if count else []
        done = subprocess.run(
            [*map(str, [*command, "--pids", *system.pids.values()])], capture_output=True, check=False
        )
        if not done.stdout:
            raise SystemExit(done.stderr.decode())
        report: dict[str, Any] = json.loads(done.stdout)
        report["cpu_s_by_process"] = dict(
            zip(system.pids, report.pop("cpu_s_per_submission_by_pid"), strict=True)
        )
        return report


@contextmanager
def bench_on(kit: Path) -> Iterator[Bench]:
    port = free_port()
    with running([sys.executable, kit / "tools/scripted_model.py", port], {}):
        until(lambda: _answer(f"http://127.0.0.1:{port}/calls") is not None, "the scripted model")
        yield Bench(kit, f"http://127.0.0.1:{port}/v1")


@contextmanager
def running(command: list[Any], env: dict[str, str]) -> Iterator[int]:
    clean = {name: value for name, value in os.environ.items() if not name.startswith("FLUE_")}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [*map(str, command)], env=clean | env, stdout=log, stderr=log, start_new_session=True
        )
        try:
            yield process.pid
        except Exception:
            log.seek(0)
            print(log.read().decode(errors="replace")[-4000:], file=sys.stderr)
            raise
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _answer(url: str) -> dict[str, Any] | None:
    try:
        response = http.get(url, timeout=2)
    except httpx2.TransportError:
        return None
    return (
        response.json() if response.status_code == 200 and "json" in response.headers["content-type"] else {}
    )
