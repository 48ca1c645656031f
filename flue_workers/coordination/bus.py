"""Wake-ups between processes. Any of them may be lost, so every listener also checks the ledger."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from redis.asyncio.client import PubSub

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
        #: The channels that have gained their first listener, or lost their last, since Redis was told.
        self._changed: set[str] = set()
        self._has_changes = asyncio.Event()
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
            self._note_change(name)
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
            self._note_change(name)

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _note_change(self, name: str) -> None:
        if not self._is_down:
            self._changed.add(name)
            self._has_changes.set()

    async def _stay_connected(self) -> None:
        while True:
            try:
                # With retries, redis-py would reconnect by itself, and nobody would hear of the gap.
                async with self._link.new_client(retries=0) as client, client.pubsub() as pubsub:
                    await self._listen(pubsub)
            except* REDIS_ERRORS:
                self._is_down = True
            await asyncio.sleep(_RECONNECT_PAUSE)

    async def _listen(self, pubsub: PubSub) -> None:
        async with asyncio.timeout(TIMEOUT):
            await pubsub.connect()  # type: ignore[no-untyped-call]
        was_down, self._is_down = self._is_down, False
        self._changed = set(self._listeners)
        await self._send_changes(pubsub)
        if was_down:
            for callback in self.on_reconnect:
                callback()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_sending(pubsub))
            tasks.create_task(self._keep_receiving(pubsub))

    async def _send_changes(self, pubsub: PubSub) -> None:
        changed, self._changed = self._changed, set()
        self._has_changes.clear()
        wanted = {name for name in changed if name in self._listeners}
        if wanted:
            await pubsub.subscribe(*wanted)
        if unwanted := changed - wanted:
            await pubsub.unsubscribe(*unwanted)

    async def _keep_sending(self, pubsub: PubSub) -> None:
        while True:
            try:
                async with asyncio.timeout(_PING_EVERY):
                    await self._has_changes.wait()
            except TimeoutError:
                # Traffic is what makes the system notice a peer that has vanished.
                await pubsub.ping()
            else:
                await self._send_changes(pubsub)

    async def _keep_receiving(self, pubsub: PubSub) -> None:
        while True:
            match await pubsub.get_message(timeout=None):
                case {"type": "message", "channel": name, "data": message}:
                    self._deliver(name, message)
                case {"type": "subscribe", "channel": name} if confirmed := self._unconfirmed.pop(name, None):
                    confirmed.set()

    def _deliver(self, name: str, message: str) -> None:
        for listener in tuple(self._listeners.get(name, ())):
            try:
                listener(message)
            except Exception:
                log.exception("A listener on %s failed.", name)
