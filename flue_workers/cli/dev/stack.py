"""Bring up the stores, the API, a worker and Flower, in that order."""

import socket
from contextlib import suppress

import httpx2

from flue_api.serving import serve
from flue_workers import App
from flue_workers.cli.dev import data_dir, flower
from flue_workers.cli.dev.banner import banner
from flue_workers.cli.dev.private_redis import PrivateRedis
from flue_workers.cli.dev.supervisor import Closeable, Supervisor
from flue_workers.cli.network import local_url
from flue_workers.cli.startup import importing, wait_for_stores
from flue_workers.errors import SetupError
from flue_workers.settings import Settings

EXTRA_GRACE = 5  # For the worker to hand its attempts over, after their own grace.


def run_stack(app: App, settings: Settings, listener: socket.socket) -> None:
    database_url = settings.database_url or data_dir.sqlite_url(settings.data_dir)
    flower_port = flower.hold_port()
    handles: list[Closeable] = [listener, flower_port]
    redis = None
    if not settings.redis_url:
        handles.append(data_dir.lock(settings.data_dir))
        redis = PrivateRedis()
    redis_url = redis.url if redis else settings.redis_url
    flower_url = settings.flower_url or local_url(flower_port)
    stack_settings = settings.model_copy(
        update={"database_url": database_url, "redis_url": redis_url, "flower_url": flower_url}
    )
    url = local_url(listener)

    scratch = redis.directory if redis else None
    with Supervisor(
        handles=handles, scratch=scratch, grace=settings.shutdown_grace + EXTRA_GRACE
    ) as supervisor:
        if redis:
            supervisor.start("Redis", redis.serve, graceful=False)
            if supervisor.wait_for(redis.answers):
                raise redis.failure()
        wait_for_stores(stack_settings)
        supervisor.start("The worker", lambda: _work(app, stack_settings))
        supervisor.start("The API", lambda: serve(app, stack_settings, listener), keep=listener)
        if dead := supervisor.wait_for(lambda: _has_a_worker(url)):
            raise SetupError(f"{dead.name} exited while starting. Its own message is above.")
        # Flower comes last, so that its start does not delay the first reply or a recovery.
        directions = flower.start(supervisor, app, stack_settings, flower_port)
        print(banner(app, settings, url, directions), flush=True)
        supervisor.restart_children_until_stopped()


def _work(app: App, settings: Settings) -> None:
    with importing():
        from flue_workers.pool.commands import run_worker

    run_worker(app, settings)


def _has_a_worker(url: str) -> bool:
    with suppress(httpx2.TransportError):
        response = httpx2.get(f"{url}/readyz", timeout=1, trust_env=False, verify=False)
        return response.is_success and response.json()["workers"] > 0
    return False
