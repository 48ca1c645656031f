"""Wake-ups between processes. Any of them may be lost, so every listener also checks the ledger."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from redis import ResponseError
from redis.asyncio.client import PubSub

from flue_workers import background
from flue_workers.coordination.link import REDIS_ERRORS, TIMEOUT, RedisLink, RedisUnavailable
from flue_workers.ids import new_id
from flue_workers.patience import Patience

log = logging.getLogger(__name__)

Listener = Callable[[str], None]

_RECONNECT_PAUSE = 0.25
_ECHO_EVERY = 4.0
# A replica would publish too, so the script also writes. That is what takes the link to the primary.
_ECHO = "redis.call('SET', KEYS[1], '', 'PX', 1) redis.call('PUBLISH', KEYS[1], '')"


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
        self._echo_channel = f"{link.prefix}echo:{new_id('bus')}"
        self._echoes = 0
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

    async def have_subscribers(self, channels: Sequence[str]) -> list[bool]:
        """Whether any process is subscribed to each. Raises `RedisUnavailable`."""
        counts = await self._link.ask("PUBSUB NUMSUB", *(self._link.prefix + each for each in channels))
        return [count > 0 for _, count in counts]

    def unsubscribe(self, channel: str, listener: Listener) -> None:
        name = self._link.prefix + channel
        self._listeners[name].remove(listener)
        if not self._listeners[name]:
            del self._listeners[name]
            self._unconfirmed.pop(name, None)
            self._note_change(name)

    async def close(self) -> None:
        await background.stop(self._task)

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
            except* ResponseError as refusals:
                self._link.report(refusals.exceptions[0], "SUBSCRIBE")
                self._is_down = True
            except* REDIS_ERRORS:
                self._is_down = True
            await asyncio.sleep(_RECONNECT_PAUSE)

    async def _listen(self, pubsub: PubSub) -> None:
        async with Patience(TIMEOUT):
            await pubsub.subscribe(self._echo_channel)
        was_down, self._is_down = self._is_down, False
        self._changed = set(self._listeners)
        await self._send_changes(pubsub)
        if was_down:
            for callback in self.on_reconnect:
                callback()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_sending(pubsub))
            tasks.create_task(self._keep_receiving(pubsub))
            tasks.create_task(self._keep_checking())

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
            await self._has_changes.wait()
            await self._send_changes(pubsub)

    async def _keep_checking(self) -> None:
        """Raises once the connection has gone deaf: its peer has vanished, or is no longer the primary."""
        await asyncio.sleep(_ECHO_EVERY)
        while True:
            echoes_before, was_sent = self._echoes, True
            try:
                await self._link.ask("EVAL", _ECHO, 1, self._echo_channel)
            except RedisUnavailable:
                was_sent = False
            await asyncio.sleep(_ECHO_EVERY)
            if was_sent and self._echoes == echoes_before:
                raise ConnectionError("The echo did not come back.")

    async def _keep_receiving(self, pubsub: PubSub) -> None:
        while True:
            match await pubsub.get_message(timeout=None):
                case {"type": "message", "channel": self._echo_channel}:
                    self._echoes += 1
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
