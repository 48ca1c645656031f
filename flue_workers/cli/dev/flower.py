"""`dev`'s Flower. It starts last, but its port is held from the first, so that the API can link to it."""

import os
import secrets
import socket

from flue_workers.cli.dev.supervisor import Supervisor
from flue_workers.cli.flower_server import LOGIN_VARIABLE, USER, serve_flower
from flue_workers.cli.network import listen, local_url
from flue_workers.cli.options import FLOWER_PORT, LOOPBACK
from flue_workers.errors import SetupError
from flue_workers.settings import Settings


def hold_port() -> socket.socket:
    try:
        return listen(LOOPBACK, FLOWER_PORT, patience=0)
    except SetupError:
        return listen(LOOPBACK, 0)


def start(supervisor: Supervisor, target: str, settings: Settings, held: socket.socket) -> str:
    """Return how to reach it. Loopback alone would not keep this machine's other users out."""
    password = secrets.token_urlsafe(12)
    own_login = os.environ.get(LOGIN_VARIABLE)

    def run() -> None:
        from flue_workers.pool.asyncio_pool.library_internals import make_flower_listen_on

        make_flower_listen_on(held)  # Another `dev` could take the port if it were let go.
        serve_flower(target, settings, LOOPBACK, held.getsockname()[1], own_login or f"{USER}:{password}")

    supervisor.start("Flower", run, keep=held, graceful=False)
    login = f"log in with {LOGIN_VARIABLE}" if own_login else f"user {USER}, password {password}"
    return f"{local_url(held)}  ({login})"
