"""Wake-ups between processes. Any of them may be lost, so every listener also checks the ledger."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flue_workers.coordination.link import REDIS_ERRORS, TIMEOUT, RedisLink

log = logging.getLogger(__name__)

Listener = Callable[[str], None]

_RECONNECT_PAUSE = 0.25
_PING_EVERY = 10.0


class Bus:
    def __init__(self, link: RedisLink) -> None:
        self._link = link
        self._listeners: dict[str, list[Listener]] = {}
        self._unconfirmed: dict[str, asyncio.Event] = {}
        self._changes: asyncio.Queue[tuple[str, ...]] = asyncio.Queue()
        self._task: asyncio.Task[None] | None = None
        self._is_down = False
        #: Called after each reconnect, when wake-ups may have been missed.
        self.on_reconnect: list[Callable[[], None]] = []

    def publish(self, channel: str, message: str) -> None:
        self._link.post("PUBLISH", self._link.prefix + channel, message)

    def subscribe(self, channel: str, listener: Listener) -> None:
        name = self._link.prefix + channel
        if name not in self._listeners:
            self._unconfirmed[name] = asyncio.Event()
            self._change("SUBSCRIBE", name)
        self._listeners.setdefault(name, []).append(listener)
        self._task = self._task or asyncio.create_task(self._stay_connected())

    async def subscribed(self, channel: str) -> None:
        """Wait, briefly, until messages on `channel` are sure to arrive."""
        if not self._is_down and (confirmed := self._unconfirmed.get(self._link.prefix + channel)):
            with suppress(TimeoutError):
                async with asyncio.timeout(TIMEOUT / 4):
                    await confirmed.wait()

    def unsubscribe(self, channel: str, listener: Listener) -> None:
        name = self._link.prefix + channel
        self._listeners[name].remove(listener)
        if not self._listeners[name]:
            del self._listeners[name]
            self._unconfirmed.pop(name, None)
            self._change("UNSUBSCRIBE", name)

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _change(self, *command: str) -> None:
        if not self._is_down:
            self._changes.put_nowait(command)

    async def _stay_connected(self) -> None:
        while True:
            connection = self._link.new_connection()
            try:
                async with asyncio.timeout(TIMEOUT):
                    await connection.connect()  # type: ignore[no-untyped-call]
                if self._is_down:
                    await self._resubscribe(connection)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._send_changes(connection))
                    tasks.create_task(self._receive(connection))
            except* REDIS_ERRORS:
                self._is_down = True
            finally:
                await connection.disconnect(nowait=True)
            await asyncio.sleep(_RECONNECT_PAUSE)

    async def _resubscribe(self, connection: Any) -> None:
        self._changes, self._is_down = asyncio.Queue(), False
        if self._listeners:
            await connection.send_command("SUBSCRIBE", *self._listeners)
        for callback in self.on_reconnect:
            callback()

    async def _send_changes(self, connection: Any) -> None:
        while True:
            try:
                async with asyncio.timeout(_PING_EVERY):
                    commands = [await self._changes.get()]
            except TimeoutError:
                # Traffic is what makes the system notice a peer that has vanished.
                commands = [("PING",)]
            commands += [self._changes.get_nowait() for _ in range(self._changes.qsize())]
            await connection.send_packed_command(connection.pack_commands(commands))

    async def _receive(self, connection: Any) -> None:
        while True:
            match await connection.read_response():
                case ["message", name, message]:
                    self._deliver(name, message)
                case ["subscribe", name, _] if confirmed := self._unconfirmed.pop(name, None):
                    confirmed.set()

    def _deliver(self, name: str, message: str) -> None:
        for listener in tuple(self._listeners.get(name, ())):
            try:
                listener(message)
            except Exception:
                log.exception("A listener on %s failed.", name)
