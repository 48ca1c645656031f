"""The folder in which `dev` keeps conversations between runs."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from flue_workers.cli.network import BUSY_PATIENCE
from flue_workers.errors import SetupError

LEDGER_FILE = "ledger.db"


def sqlite_url(data_dir: Path) -> str:
    with _prepared(data_dir):
        database = data_dir.resolve() / LEDGER_FILE
        database.touch(0o600)  # Private even in a folder that the user made. SQLite's journal follows suit.
    return f"sqlite:///{database}"


def lock(data_dir: Path) -> IO[str]:
    """Hold the folder until the returned file is closed.

    Two `dev`s on one database, each with a private Redis, would miss each other's wake-ups.
    """
    with _prepared(data_dir):
        file = (data_dir / "dev.lock").open("w")
    deadline = time.monotonic() + BUSY_PATIENCE
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        except BlockingIOError:
            time.sleep(0.05)
    file.close()
    raise SetupError(
        f"Another `flue-workers dev` is using {data_dir}. Stop it, choose another FLUE_DATA_DIR, "
        "or give both the same FLUE_REDIS_URL."
    )


@contextmanager
def _prepared(data_dir: Path) -> Iterator[None]:
    try:
        if not data_dir.is_dir():
            data_dir.mkdir(0o700, parents=True, exist_ok=True)
            (data_dir / ".gitignore").write_text("*\n")
        yield
    except OSError as error:
        raise SetupError(f"Cannot keep data in {data_dir}: {error.strerror}. Set FLUE_DATA_DIR.") from None
