"""Delivers state changes, broadcasts and deletions to this replica's sockets.

A state change or a deletion arrives from a commit made here, through Redis, or by polling the ledger.
The poll always finds it, so a lost Redis message only delays it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from flue_api.sockets.connection import Connection
from flue_api.sockets.room import Room
from flue_workers.engine import channels
from flue_workers.engine.periodic import Periodic
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import effects
from flue_workers.ledger.instances import socket_clients, state

_CHECK_EVERY = 1.0


class Broker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._rooms: dict[str, Room] = {}
        self._checks = Periodic(self._check, _CHECK_EVERY, needed=lambda: self._rooms)
        self._renewals = Periodic(self._renew_clients, socket_clients.RENEW_EVERY, needed=lambda: self._rooms)
        runtime.after_commit.append(self._on_commit)
        runtime.broadcasts.local.append(self._on_broadcast)
        runtime.bus.on_reconnect.append(self._checks.wake)

    @contextmanager
    def registered(self, connection: Connection) -> Iterator[None]:
        uid, bus = connection.instance.uid, self._runtime.bus
        if (room := self._rooms.get(uid)) is None:
            room = self._rooms[uid] = Room(connection.instance.state_version, self._runtime.broadcasts.sender)
            bus.subscribe(channels.sockets(uid), room.on_message)
            self._checks.ensure()
            self._renewals.ensure()
        room.connections.add(connection)
        try:
            with self._runtime.socket_census.counting(uid):
                yield
        finally:
            room.connections.remove(connection)
            if not room.connections:
                del self._rooms[uid]
                bus.unsubscribe(channels.sockets(uid), room.on_message)

    async def close(self) -> None:
        await self._checks.close()
        await self._renewals.close()

    def _on_commit(self, done: Sequence[effects.Effect]) -> None:
        for effect in done:
            match effect:
                case effects.StateChanged(uid, version, encoded) if room := self._rooms.get(uid):
                    room.push_state(version, encoded)
                case effects.Deleted(uids):
                    for uid in self._rooms.keys() & uids:
                        self._rooms[uid].close()

    def _on_broadcast(self, uid: str, text: str) -> None:
        if room := self._rooms.get(uid):
            room.broadcast(text)

    async def _check(self) -> None:
        rooms = dict(self._rooms)
        versions = await self._runtime.read(state.versions, list(rooms))
        for uid in rooms.keys() - versions.keys():
            rooms[uid].close()
        if behind := [uid for uid, version in versions.items() if version > rooms[uid].version]:
            for uid, version, encoded in await self._runtime.read(state.latest, behind):
                rooms[uid].push_state(version, encoded)

    async def _renew_clients(self) -> None:
        clients = {each.id for room in self._rooms.values() for each in room.connections}
        await self._runtime.write(socket_clients.renew, list(self._rooms), list(clients))
