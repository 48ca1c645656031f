"""Carries calls from other threads to the consumer's thread, in order.

`Hub.call_soon` keeps no order, and a job's start must be recorded before its end.
"""

import logging
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kombu.asynchronous import Hub

log = logging.getLogger(__name__)


class HubMailbox:
    def __init__(self) -> None:
        self._calls: deque[Callable[[], None]] = deque()
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_reader.setblocking(False)
        self._wake_writer.setblocking(False)

    def register(self, hub: Hub) -> None:
        hub.add_reader(self._wake_reader.fileno(), self.deliver)

    def post(self, function: Callable[..., None], *args: object) -> None:
        self._calls.append(partial(function, *args))
        self.wake()

    def wake(self) -> None:
        with suppress(BlockingIOError):
            self._wake_writer.send(b"!")

    def deliver(self) -> None:
        with suppress(BlockingIOError):
            self._wake_reader.recv(65536)
        while self._calls:
            try:
                self._calls.popleft()()
            except Exception:
                log.exception("Could not record a job's progress with Celery")
