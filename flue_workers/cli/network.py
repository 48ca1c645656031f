"""Listening sockets, and what to say when one cannot be had."""

import errno
import socket
import time

from flue_workers.errors import SetupError

# A predecessor that was killed a moment ago may not have let go of the port yet.
BUSY_PATIENCE = 1


def listen(host: str, port: int, *, patience: float = BUSY_PATIENCE) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + patience
    while True:
        try:
            listener = socket.create_server((host, port), family=family, backlog=4096)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                reason = str(error.strerror).partition(" (while")[0]
                raise SetupError(
                    f"Cannot listen on {host}:{port}: {reason}. Check --host and --port."
                ) from None
            if time.monotonic() >= deadline:
                raise SetupError(
                    f"Port {port} is in use. Stop what holds it, or pass another --port."
                ) from None
            time.sleep(0.05)
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener


def local_url(listener: socket.socket) -> str:
    """Where a client on this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
