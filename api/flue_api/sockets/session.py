"""One socket from greeting to close. Its frames are handled in order, except that RPC calls overlap."""

import asyncio
from contextlib import suppress

from starlette.websockets import WebSocket

from flue_api import client_state
from flue_api.auth.access import Access
from flue_api.http.failures import close_frame, refusal_for
from flue_api.server import Server
from flue_api.sockets import calls, frames, incoming, lookup
from flue_api.sockets.connection import Connection
from flue_api.sockets.throttle import Throttle
from flue_workers import logs
from flue_workers.engine import channels
from flue_workers.engine.instance.fenced_ledger import ReadOnly
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.errors import InstanceDeleted, LedgerUnavailable, Refusal, RpcError

#: With this many calls under way, the socket is not read until one ends.
MAX_CALLS = 32
#: Not a terminal code, so that a client that can fetch a fresh token comes back with it.
_LAPSED = (3000, "The credential has expired or was revoked.")
_TOO_LARGE = 1009


class SocketSession:
    def __init__(self, server: Server, websocket: WebSocket, connection: Connection) -> None:
        self._server = server
        self._runtime = server.runtime
        self._websocket = websocket
        self._access: Access = websocket.scope["flue.access"]
        self._connection = connection
        self._outbox = connection.outbox
        self._handlers = server.runtime.app.agents[connection.instance.agent].handlers
        self._calls: set[asyncio.Task[None]] = set()
        self._was_greeted = False

    async def run(self) -> None:
        with logs.context(conversation=self._connection.instance.path):
            try:
                async with self._connection.lifetime():
                    await self._read_frames()
                    if self._calls:
                        await asyncio.wait(self._calls)
            finally:
                for task in self._calls:
                    task.cancel()
            await self._run_on_close()

    async def _read_frames(self) -> None:
        throttle = Throttle(self._server.settings.max_frames_per_second)
        with (
            self._server.sockets.registered(self._connection),
            self._server.credentials.until_lapsed(self._access, lambda: self._outbox.close(*_LAPSED)),
        ):
            try:
                await self._greet()
                # Frames sent before the client left are handled. Those sent after we closed it are not.
                while not self._outbox.close_frame and (message := await self._receive()) is not None:
                    await throttle.wait()
                    await self._handle(message)
            except Exception as error:
                self._outbox.close(*close_frame(refusal_for(error)))

    async def _greet(self) -> None:
        """`on_connect` runs first, so that a client that it turns away has been shown nothing."""
        # The instance is read after subscribing, so a change or a delete is either seen here or heard later.
        await self._runtime.bus.subscribed(channels.sockets(self._connection.instance.uid))
        if (me := await lookup.current_instance(self._runtime, self._connection, readonly=False)) is None:
            return
        if on_connect := self._handlers.get("connect"):
            try:
                await calls.run_handler(on_connect, me, self._connection)
            except RpcError as error:
                await self._connection.close(1011, str(error))
                return
        self._was_greeted = not self._outbox.is_closed
        self._outbox.open(frames.greeting(me.agent, me.name, me.encoded_state))
        self._connection.release_state(me.state_version)

    async def _receive(self) -> str | bytes | None:
        event = await self._websocket.receive()
        if event["type"] == "websocket.disconnect":
            self._outbox.abandon()
            return None
        text, limit = event.get("text"), self._server.settings.max_frame_bytes
        data: bytes = event["bytes"] if text is None else text.encode()
        if len(data) > limit:
            # Our own server stops it sooner, but this app may be mounted in another.
            self._outbox.close(_TOO_LARGE, f"A frame has at most {limit} bytes.")
            return None
        return data if text is None else str(text)

    async def _handle(self, message: str | bytes) -> None:
        try:
            frame = incoming.read(message, self._server.settings)
        except Refusal as refusal:
            self._outbox.close(_TOO_LARGE, refusal.message)
            return
        if frame is None and "message" not in self._handlers:
            return
        if isinstance(frame, incoming.Call) and len(self._calls) >= MAX_CALLS:
            await asyncio.wait(self._calls, return_when=asyncio.FIRST_COMPLETED)
        me = await lookup.current_instance(
            self._runtime, self._connection, readonly=not self._connection.may_write
        )
        if me is None or self._outbox.close_frame:
            return
        if isinstance(frame, incoming.SetState):
            await self._set_state(me, frame)
        elif isinstance(frame, incoming.Call):
            task = asyncio.create_task(calls.answer(frame, me, self._outbox))
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
        else:
            await self._run_on_message(me, message)

    async def _set_state(self, me: LiveInstance, frame: incoming.SetState) -> None:
        known_version = -1
        self._connection.hold_state()
        try:
            if frame.error is not None:
                raise ValueError(frame.error)
            await client_state.replace_state(me, self._access, frame.state)
            known_version = me.state_version
        except ReadOnly as error:
            self._outbox.add(frames.state_error(str(error)))
        except (Refusal, RpcError, ValueError, InstanceDeleted):
            self._outbox.add(frames.state_error("State update rejected"))
        finally:
            self._connection.release_state(known_version)

    async def _run_on_message(self, me: LiveInstance, message: str | bytes) -> None:
        # A plain frame has no reply that an error could go in.
        with suppress(RpcError):
            try:
                await calls.run_handler(self._handlers["message"], me, self._connection, message)
            except ReadOnly as error:
                self._outbox.add(frames.state_error(str(error)))

    async def _run_on_close(self) -> None:
        if self._was_greeted and (on_close := self._handlers.get("close")):
            with suppress(RpcError, LedgerUnavailable):
                if me := await lookup.current_instance(self._runtime, self._connection, readonly=False):
                    await calls.run_handler(on_close, me, self._connection)
