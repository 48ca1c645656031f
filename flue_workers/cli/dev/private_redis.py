"""A Redis that only this user can reach: no TCP port, and a socket in a private folder."""

import os
import shutil
import signal
import socket
import tempfile
from pathlib import Path

from flue_workers.errors import SetupError

MAX_SOCKET_PATH = 100  # The kernel allows 104 bytes on macOS and 108 on Linux.


class PrivateRedis:
    def __init__(self) -> None:
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        if not program:
            raise SetupError(
                "Neither redis-server nor valkey-server is on PATH. Install one (apt install redis-server, "
                "or brew install redis), or set FLUE_REDIS_URL."
            )
        self._program = program
        self.directory = _private_directory()
        self._socket = self.directory / "redis.sock"
        self.url = f"unix://{self._socket}"

    def serve(self) -> None:
        """Turn this process into the server. It saves nothing, because the ledger is the only truth."""
        # Ctrl-C reaches the whole group, but the worker needs Redis while it shuts down.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        options = {
            "port": "0",
            "unixsocket": str(self._socket),
            "unixsocketperm": "700",
            "dir": str(self.directory),
            "save": "",
            "logfile": "redis.log",
        }
        arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
        os.execv(self._program, [self._program, *arguments])

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._socket)) == 0

    def failure(self) -> SetupError:
        log = self.directory / "redis.log"
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        reason = f" ({lines[-1]})" if lines else ""
        return SetupError(f"{self._program} did not start{reason}. Reinstall it, or set FLUE_REDIS_URL.")


def _private_directory() -> Path:
    """Not in the data folder, whose path may be too long for a socket."""
    parent = tempfile.gettempdir()
    fits = len(os.fsencode(parent)) + len("/flue-12345678/redis.sock") <= MAX_SOCKET_PATH
    return Path(tempfile.mkdtemp(prefix="flue-", dir=parent if fits else "/tmp"))
