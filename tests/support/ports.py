"""Loopback ports that stay free while a server starts or restarts.

Binding port 0 is not enough: the kernel may give that port to an outgoing connection, or to a
parallel test run, before the server binds it. So each process locks a block of its own, below the
range that the kernel assigns from.
"""

import fcntl
import functools
import itertools
import os
import socket
import tempfile
from pathlib import Path

FIRST, LAST, BLOCK = 20_000, 32_000, 200


def free_port():
    for port in itertools.islice(_own_ports(), BLOCK):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise RuntimeError("Every port in this process's block is busy.")


@functools.cache
def _own_ports():
    locks = Path(tempfile.gettempdir(), f"flue-test-ports-{os.getuid()}")
    locks.mkdir(exist_ok=True)
    for start in range(FIRST, LAST, BLOCK):
        lock = os.open(locks / str(start), os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        else:
            return itertools.cycle(range(start, start + BLOCK))
    raise RuntimeError("Other test runs hold every block of ports.")
