"""The parts of `dev`: the stores, an API and a worker for one version of the app, and Flower."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import httpx2

from flue_api.serving import require_credential, serve
from flue_workers.app import App
from flue_workers.app_loader import load_app
from flue_workers.cli.dev import data_dir, flower
from flue_workers.cli.dev.banner import banner
from flue_workers.cli.dev.private_redis import PrivateRedis
from flue_workers.cli.dev.supervisor import Child, Closeable, Supervisor
from flue_workers.cli.network import local_url
from flue_workers.cli.startup import wait_for_stores
from flue_workers.engine.agent.preloading import preload
from flue_workers.pool import debugging
from flue_workers.pool.app_summary import AppSummary
from flue_workers.pool.commands import run_worker
from flue_workers.pool.service import Service
from flue_workers.settings import Settings

EXTRA_GRACE = 5  # For the worker to hand its attempts over, after their own grace.
#: These announce each start, which would bury the banner and repeat at every reload.
START_UP_LOGGERS = (
    "flower.command",
    "kombu.mixins",
    "celery.apps.worker",
    "celery.worker.consumer.connection",
)


class Stack:
    supervisor: Supervisor

    def __init__(self, target: str, settings: Settings, host: str) -> None:
        self.target = target
        self.settings = settings
        self._given = settings
        self._host = host
        if logging.getLogger().level == logging.INFO:
            for name in START_UP_LOGGERS:
                logging.getLogger(name).setLevel(logging.WARNING)

    def prepare(self, summary: AppSummary) -> AppSummary:
        """Refuse a version of the app that must not be served, and load what its processes will share."""
        if not summary.has_authorizer:
            require_credential(App(), self.settings, self._host)
        preload(summary.libraries)
        return summary

    @contextmanager
    def running(self, listener: socket.socket, *, private: Sequence[Closeable] = ()) -> Iterator[None]:
        """Start the stores, and at the end stop every process. Children close the `private` handles."""
        given = self._given
        self._listener, self._flower_port = listener, flower.hold_port()
        database_url = given.database_url or data_dir.sqlite_url(given.data_dir)
        handles = [listener, self._flower_port, *private]
        redis = None
        if not given.redis_url:
            handles.append(data_dir.lock(given.data_dir))
            redis = PrivateRedis()
        self.settings = given.model_copy(
            update={
                "database_url": database_url,
                "redis_url": redis.url if redis else given.redis_url,
                "flower_url": given.flower_url or local_url(self._flower_port),
                # Each process imports the app again at every reload.
                "processes": given.processes or 1,
            }
        )
        scratch, grace = redis.directory if redis else None, given.shutdown_grace + EXTRA_GRACE
        with Supervisor(handles=handles, scratch=scratch, grace=grace) as self.supervisor:
            if redis:
                self.supervisor.start("Redis", redis.serve, graceful=False)
                if self.supervisor.wait_for(redis.answers):
                    raise redis.failure()
            wait_for_stores(self.settings)
            yield

    def start_worker(
        self,
        summary: AppSummary,
        on_ready: Callable[[], None] | None = None,
        attached_child: socket.socket | None = None,
    ) -> Child:
        service = Service(self.target, self.settings, summary)
        return self.supervisor.start(
            "The worker",
            lambda: run_worker(service, on_ready=on_ready, attached_child=attached_child),
            keep=attached_child,
        )

    def start_api(self, on_ready: Callable[[], None] | None = None, *, debug: bool = False) -> Child:
        def run() -> None:
            app = load_app(self.target)
            require_credential(app, self.settings, self._host)
            if debug:
                # multiprocessing gave this process an empty input, and a handler may have a breakpoint too.
                sys.stdin = os.fdopen(0, closefd=False)
                debugging.allow_pauses(app)
            else:
                debugging.skip_breakpoints()
            if on_ready:
                on_ready()
            serve(app, self.settings, self._listener)

        return self.supervisor.start("The API", run, keep=self._listener)

    def start_flower(self, summary: AppSummary, *, debug: bool = False) -> str:
        """Returns what to print once everything is ready."""
        directions = flower.start(self.supervisor, self.target, self.settings, self._flower_port)
        return banner(summary, self._given, local_url(self._listener), directions, debug=debug)

    def is_serving(self) -> bool:
        url = f"{local_url(self._listener)}/readyz"
        with suppress(httpx2.TransportError):
            response = httpx2.get(url, timeout=1, trust_env=False, verify=False)
            return response.is_success and response.json()["workers"] > 0
        return False
