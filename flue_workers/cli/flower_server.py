"""Start Flower behind a login. It can revoke attempts and shut workers down."""

import os

from flue_api.auth.origins import is_loopback
from flue_workers.errors import SetupError
from flue_workers.settings import Settings

USER = "flue"
LOGIN_VARIABLE = "FLOWER_BASIC_AUTH"


def choose_login(settings: Settings, host: str) -> str | None:
    if login := os.environ.get(LOGIN_VARIABLE):
        return login
    if settings.token:
        token = settings.token.get_secret_value()
        if "," in token:  # Flower would accept the part before the comma as a whole password.
            raise SetupError(
                f"Flower cannot use a FLUE_TOKEN with a comma. Set {LOGIN_VARIABLE}=user:password."
            )
        return f"{USER}:{token}"
    if not is_loopback(host):
        raise SetupError(
            f"Flower on {host} needs a login. Set FLUE_TOKEN, or {LOGIN_VARIABLE}=user:password."
        )
    return None


def serve_flower(target: str, settings: Settings, host: str, port: int, login: str | None) -> None:
    from flue_workers.pool.commands import run_flower

    os.environ.pop(LOGIN_VARIABLE, None)
    # Flower's own choice leaves out kwargs, which name an attempt's conversation.
    os.environ.setdefault("FLOWER_TASKS_COLUMNS", "name,uuid,state,kwargs,received,runtime,worker")
    if login:
        os.environ[LOGIN_VARIABLE] = login  # Never an argument, which other users could read.
    run_flower(target, settings, [f"--address={host}", f"--port={port}"])
