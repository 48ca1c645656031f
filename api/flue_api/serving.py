"""Runs the API under uvicorn."""

import asyncio
import socket
from contextlib import suppress
from types import FrameType

import uvicorn
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from flue_api.application import create_api
from flue_api.auth.forwarding import Forwarding
from flue_api.auth.origins import is_loopback
from flue_api.server import Server
from flue_workers.app import App
from flue_workers.errors import SetupError
from flue_workers.garbage import collect_less_often
from flue_workers.open_files import raise_open_file_limit
from flue_workers.settings import Settings

#: Longer than a load balancer's usual idle timeout, so that it is never the server that hangs up first.
_KEEP_ALIVE = 75
_SHUTDOWN_SECONDS = 10


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, server: Server) -> None:
        super().__init__(config)
        self._server = server
        self._signalled = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    async def main_loop(self) -> None:
        """Wait for a signal. uvicorn's loop polls ten times a second, which is most of an idle API's cost."""
        self._loop = asyncio.get_running_loop()
        while not await self.on_tick(0):
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._signalled.wait()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        if self._loop:
            self._loop.call_soon_threadsafe(self._signalled.set)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for responses to finish, and a live read never would.
        # It closes WebSockets itself, with 1012, after which clients reconnect.
        self._server.begin_shutdown()
        await super().shutdown(sockets)


class _WebSockets(WebSocketsSansIOProtocol):
    async def run_asgi(self) -> None:
        await super().run_asgi()
        # A transport closes only once its buffer is sent, which a client that has stopped reading prevents.
        if self.transport.get_write_buffer_size():
            self.loop.call_later(self.close_timeout, self.transport.abort)


def require_credential(app: App, settings: Settings, host: str) -> None:
    if settings.token is None and app.authorizer is None and not is_loopback(host):
        raise SetupError(
            f"Refusing to listen on {host} with no credential. Set FLUE_TOKEN, or use 127.0.0.1."
        )


def serve(app: App, settings: Settings, sock: socket.socket) -> None:
    raise_open_file_limit()
    api = create_api(app, settings)
    collect_less_often()
    config = uvicorn.Config(
        Forwarding(api, settings.trusted_proxies),
        proxy_headers=False,
        log_config=None,
        # Its lines at INFO quote URLs, which may hold a token.
        log_level="warning",
        access_log=False,
        server_header=False,
        backlog=4096,
        ws=_WebSockets,
        ws_max_size=settings.max_frame_bytes,
        # Compression's buffers would outweigh everything else that a socket holds.
        ws_per_message_deflate=False,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    _Uvicorn(config, api.state.server).run([sock])
