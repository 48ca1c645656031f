"""The faults. Each breaks one thing, keeps it broken for a time, and mends it."""

import itertools
import math
import random
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil
import redis

from ops.chaos_run.deployment import APIS, PROXIED, WORKERS, Deployment
from ops.chaos_run.evidence import LASTING_CUT, PROVIDER_OUTAGE, Evidence, Injected

Breaker = Callable[[Deployment, str], Iterator[None]]


def kill(deployment: Deployment, target: str) -> Iterator[None]:
    deployment.processes[target].kill()
    yield
    deployment.start(target)


def restart(deployment: Deployment, target: str) -> Iterator[None]:
    deployment.processes[target].terminate()
    yield from kill(deployment, target)


def kill_pool_child(deployment: Deployment, target: str) -> Iterator[None]:
    """Pool children are the worker's grandchildren: a process in between forks them."""
    worker = deployment.processes[target].pid
    for descendant in psutil.Process(worker).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if descendant.ppid() != worker:
                descendant.send_signal(signal.SIGKILL)
    yield


def freeze(deployment: Deployment, target: str) -> Iterator[None]:
    frozen = deployment.processes.get(target) or getattr(deployment, target)
    frozen.freeze()
    yield
    frozen.thaw()


def kill_store(deployment: Deployment, target: str) -> Iterator[None]:
    getattr(deployment, target).kill()
    yield
    getattr(deployment, target).start()


def restart_store(deployment: Deployment, target: str) -> Iterator[None]:
    getattr(deployment, target).restart()
    yield


def flush(deployment: Deployment, _: str) -> Iterator[None]:
    deployment.redis.flush()
    yield


def drop_connections(deployment: Deployment, target: str) -> Iterator[None]:
    if target == "postgres":
        deployment.postgres.drop_connections(deployment.database_url)
    else:
        with redis.Redis.from_url(deployment.redis.url) as client:
            for kind in ("normal", "pubsub"):
                client.client_kill_filter(_type=kind)
    yield


def swap_roles(deployment: Deployment, _: str) -> Iterator[None]:
    deployment.swap_redis_roles()
    yield


def promote_a_standby(deployment: Deployment, _: str) -> Iterator[None]:
    standby = deployment.start_standby()
    yield
    deployment.promote(standby)


def provider_outage(deployment: Deployment, _: str) -> Iterator[None]:
    """Replies under way are cut off, and new requests get the errors that providers give on a bad day."""
    errors = itertools.cycle([(529, {}), (503, {}), (429, {"Retry-After": "2"}), (500, {})])

    def fail(_: object) -> tuple[int, object, dict[str, str]]:
        status, headers = next(errors)
        return status, {"error": {"message": "Try again later."}}, headers

    deployment.failing_model.answer = fail
    deployment.model_proxy.point_at(deployment.failing_model.url)
    deployment.model_proxy.drop_connections()
    yield
    deployment.model_proxy.point_at(deployment.model.url)


def _through_proxy(store: str, action: str) -> Breaker:
    def breaker(deployment: Deployment, target: str) -> Iterator[None]:
        getattr(deployment.proxies[target, store], action)()
        yield
        deployment.proxies[target, store].restore()

    return breaker


class Kind(NamedTuple):
    name: str
    breaker: Breaker
    targets: tuple[str, ...]
    #: The longest that it lasts. Workers are frozen and cut off for both less and more than their lease.
    seconds: float
    weight: int
    #: The shortest that it lasts, as a share of `seconds`.
    least: float = 0.3


KINDS = (
    Kind("kill", kill, WORKERS, 1, 5),
    Kind("kill", kill, APIS, 1, 2),
    Kind("kill", kill_store, ("redis",), 2, 1),
    Kind("kill", kill_store, ("postgres",), 0.5, 1),
    Kind("kill a pool child", kill_pool_child, WORKERS, 0, 3),
    Kind("restart", restart, WORKERS, 0, 2),
    Kind("restart", restart, APIS, 0, 1),
    Kind("restart", restart_store, ("postgres",), 0, 1),
    Kind("freeze", freeze, WORKERS, 7, 5),
    Kind("freeze", freeze, APIS, 4, 1),
    Kind("freeze", freeze, ("redis", "postgres"), 4, 2),
    Kind("flush", flush, ("redis",), 0, 4),
    Kind("drop connections", drop_connections, ("redis", "postgres"), 0, 4),
    Kind("cut off from PostgreSQL", _through_proxy("postgres", "cut"), PROXIED, 6, 2),
    Kind("cut off from Redis", _through_proxy("redis", "cut"), PROXIED, 6, 2),
    Kind("lose PostgreSQL's answers", _through_proxy("postgres", "swallow_replies"), PROXIED, 2, 2),
    Kind("silence PostgreSQL's connections", _through_proxy("postgres", "silence"), PROXIED, 0, 1),
    Kind("silence Redis's connections", _through_proxy("redis", "silence"), PROXIED, 0, 1),
    Kind(f"{LASTING_CUT} from PostgreSQL", _through_proxy("postgres", "cut"), ("worker-1",), 60, 1, least=1),
    Kind(f"{LASTING_CUT} from Redis", _through_proxy("redis", "cut"), PROXIED, 60, 1, least=1),
    Kind("swap roles", swap_roles, ("redis",), 0, 2),
    Kind("promote a standby", promote_a_standby, ("postgres",), 5, 2),
    Kind(PROVIDER_OUTAGE, provider_outage, ("model",), 60, 1, least=1),
)


class Fault(NamedTuple):
    kind: Kind
    target: str
    seconds: float


def schedule(seed: int, count: int, longest: float = math.inf) -> list[Fault]:
    """Kinds are dealt from a shuffled deck, so that a long run has all of them in proportion."""
    chance, deck = random.Random(f"faults {seed}"), [kind for kind in KINDS for _ in range(kind.weight)]
    kinds: list[Kind] = []
    while len(kinds) < count:
        kinds += chance.sample(deck, len(deck))
    return [
        Fault(kind, chance.choice(kind.targets), min(kind.seconds * chance.uniform(kind.least, 1), longest))
        for kind in kinds[:count]
    ]


class Injector:
    """Faults on different targets overlap. Those on one target take turns."""

    def __init__(self, deployment: Deployment, evidence: Evidence) -> None:
        self._deployment, self._evidence = deployment, evidence
        self._lanes = {target: ThreadPoolExecutor(1) for kind in KINDS for target in kind.targets}
        self._started: list[Future[None]] = []

    @property
    def is_busy(self) -> bool:
        return not all(fault.done() for fault in self._started)

    def start(self, fault: Fault) -> None:
        self._started.append(self._lanes[fault.target].submit(self._inject, fault))

    def finish(self) -> None:
        """Drop the faults that have not begun, and wait until the others are mended."""
        for lane in self._lanes.values():
            lane.shutdown(wait=False, cancel_futures=True)
        for lane in self._lanes.values():
            lane.shutdown()
        for name in self._deployment.processes:
            self._revive(name)

    def _inject(self, fault: Fault) -> None:
        try:
            self._revive(fault.target)
            began = time.time()
            with contextmanager(fault.kind.breaker)(self._deployment, fault.target):
                time.sleep(fault.seconds)
            self._evidence.faults.append(Injected(fault.kind.name, fault.target, began, time.time()))
        except Exception as error:
            self._evidence.surprises.append(f"{fault.kind.name}, {fault.target}: {error!r}")

    def _revive(self, name: str) -> None:
        if (process := self._deployment.processes.get(name)) and not process.running:
            self._evidence.surprises.append(f"{name} exited unasked, with {process.exit_code}.")
            self._deployment.start(name)
