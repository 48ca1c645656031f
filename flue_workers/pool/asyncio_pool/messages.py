"""The messages that a worker's processes exchange over private socket pairs."""

import asyncio
import pickle
import select
import socket
import struct
from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

_LENGTH = struct.Struct("!I")


class Command(Enum):
    PING = auto()
    DRAIN = auto()
    STOP = auto()


class Notice(Enum):
    READY = auto()
    PONG = auto()
    RETIRE = auto()


@dataclass(frozen=True)
class Run:
    job_id: str
    task: str
    request: dict[str, Any]
    # Both are on the monotonic clock, which the processes of one host share.
    soft_deadline: float | None
    start_by: float
    """A child that gets to it later declines it, because the parent may be taking it back."""
    is_express: bool = False


@dataclass(frozen=True)
class Started:
    job_id: str


@dataclass(frozen=True)
class Declined:
    job_id: str
    start_by: float
    """The moment that it missed, which tells this offer of the job from a later one."""


@dataclass(frozen=True)
class Returned:
    job_id: str
    result: str
    seconds: float


@dataclass(frozen=True)
class Raised:
    """Text only: unpickling a user's exception would run their code in the parent."""

    job_id: str
    error: str
    traceback: str


@dataclass(frozen=True)
class Forked:
    pid: int | None


@dataclass(frozen=True)
class Exited:
    pid: int
    code: int


Message = Command | Notice | Run | Started | Declined | Returned | Raised | Forked | Exited


def encode(message: Message) -> bytes:
    body = pickle.dumps(message)
    return _LENGTH.pack(len(body)) + body


def send_now(sock: socket.socket, message: Message) -> None:
    """Return only once the kernel has the message, so that it survives a crash on the next line."""
    unsent = encode(message)
    while unsent:
        try:
            unsent = unsent[sock.send(unsent) :]
        except BlockingIOError:
            writable = select.poll()
            writable.register(sock, select.POLLOUT)
            writable.poll()


async def receive(sock: socket.socket) -> AsyncIterator[Message]:
    """Yield messages from a non-blocking socket until its peer is gone."""
    loop = asyncio.get_running_loop()
    buffer = bytearray()
    while True:
        try:
            chunk = await loop.sock_recv(sock, 65536)
        except ConnectionError:
            return
        if not chunk:
            return
        buffer += chunk
        while len(buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
            if len(buffer) < end:
                break
            message = pickle.loads(buffer[_LENGTH.size : end])
            del buffer[:end]
            yield message
