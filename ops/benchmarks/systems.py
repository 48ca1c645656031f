"""Starts each system on fresh stores, as a deployment would: real processes, default settings, fsync on."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx2

from ops.benchmarks.peers.catalogue import PEERS, Peer
from tests.support import ROOT, Cluster, PostgresServer, Process, RedisServer, free_port, http

OURS = "flue-workers"
PROBE_APP, FULL_APP = "examples/probe.py", "ops/benchmarks/app.py"


@dataclass
class System:
    """One deployment: its stores, and the replicas that `launch` starts on them."""

    cluster: Cluster
    #: Starts a replica's processes on a port, waits until they serve, and returns them by name.
    launch: Callable[[int], dict[str, Process]]
    stores: dict[str, int]
    replicas: dict[int, dict[str, Process]] = field(default_factory=dict)

    @property
    def urls(self) -> list[str]:
        return [f"http://127.0.0.1:{port}" for port in self.replicas]

    @property
    def url(self) -> str:
        return self.urls[0]

    @property
    def pids(self) -> dict[str, int]:
        """The root of each process tree that counts towards the first replica's cost, by name."""
        first = next(iter(self.replicas.values()))
        return self.stores | {name: process.pid for name, process in first.items()}

    def start_replica(self, port: int | None = None) -> None:
        port = port or free_port()
        self.replicas[port] = self.launch(port)

    def kill_replica(self, port: int) -> None:
        for process in self.replicas[port].values():
            process.signal(signal.SIGKILL, group=True)


@dataclass
class Bench:
    model_url: str

    def model_calls(self, tag: str) -> dict[str, int]:
        return dict(http.get(self.model_url.removesuffix("/v1") + "/calls", params={"tag": tag}).json())

    @contextmanager
    def start(self, name: str, app: str = PROBE_APP) -> Iterator[System]:
        """`name` is this project's, a peer's, or the folder of another checkout of this project."""
        checkout = ROOT if name == OURS else Path(name)
        with self._peer(PEERS[name]) if name in PEERS else self.ours(checkout=checkout, app=app) as system:
            yield system

    @contextmanager
    def ours(
        self, workers: int = 1, *worker_options: str, checkout: Path = ROOT, app: str = PROBE_APP
    ) -> Iterator[System]:
        with self._stores(postgres=True, redis=True) as (cluster, stores):
            # Another checkout's source runs on this interpreter and these libraries, so only it differs.
            cluster.env |= {"PYTHONPATH": f"{checkout}:{checkout / 'api'}", "FLUE_PROCESSES": None}
            cluster.app = checkout / app
            # As at every start but the first. A process that migrates keeps 20 MB of Alembic loaded.
            cluster.run("migrate", exec=True)
            system = System(cluster, partial(_launch_ours, cluster, workers, worker_options), stores)
            system.start_replica()
            yield system

    @contextmanager
    def _peer(self, peer: Peer) -> Iterator[System]:
        with self._stores(postgres=peer.uses_postgres, redis=peer.uses_redis) as (cluster, stores):
            system = System(cluster, partial(_launch_peer, cluster, peer), stores)
            system.start_replica()
            yield system

    @contextmanager
    def _stores(self, *, postgres: bool, redis: bool) -> Iterator[tuple[Cluster, dict[str, int]]]:
        with ExitStack() as stack:
            pids, database_url, redis_url = {}, None, None
            if postgres:
                database = stack.enter_context(PostgresServer(fsync=True))
                pids["postgresql"], database_url = database.pid, database.create_database()
            if redis:
                broker = stack.enter_context(RedisServer())
                pids["redis"], redis_url = broker.pid, broker.url
            cluster = Cluster(
                database_url=database_url, redis_url=redis_url, env={"MODEL_URL": self.model_url}
            )
            yield stack.enter_context(cluster), pids


@contextmanager
def bench_with_model() -> Iterator[Bench]:
    port = free_port()
    with Cluster() as cluster:
        model = cluster.spawn("-m", "ops.benchmarks.model", port, program=sys.executable)
        _wait_until_listening(model, port)
        yield Bench(f"http://127.0.0.1:{port}/v1")


def _launch_ours(cluster: Cluster, workers: int, options: tuple[str, ...], port: int) -> dict[str, Process]:
    processes = {"api": cluster.api(port=port, wait=False, exec=True)}
    for number in range(workers):
        processes[f"worker {number}"] = cluster.worker(*options, wait=False, exec=True)
    for process in processes.values():
        cluster.wait_until_ready(process)
    return processes


def _launch_peer(cluster: Cluster, peer: Peer, port: int) -> dict[str, Process]:
    program, *arguments = peer.command
    stores = {"DATABASE_URL": cluster.database_url, "REDIS_URL": cluster.redis_url}
    env = {"PORT": port, "UVICORN_PORT": port, **stores, **peer.env}
    process = cluster.spawn(*arguments, program=program, env=env)
    _wait_until_listening(process, port)
    return {"server": process}


def _wait_until_listening(process: Process, port: int) -> None:
    def answers() -> bool:
        try:
            http.get(f"http://127.0.0.1:{port}/", timeout=2)
        except httpx2.TransportError:
            return False
        return True

    process.wait_until(answers, f"{process} to listen")
