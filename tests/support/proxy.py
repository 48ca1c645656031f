"""A loopback TCP proxy that a test can cut, to part one process from a store or a server."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.background import BackgroundLoop
from tests.support.ports import free_port


class Proxy:
    """`Proxy(url).url` is the same URL with the proxy's port."""

    def __init__(self, url):
        self._target = urlsplit(url).port
        self.port = free_port()
        self.url = url.replace(f"127.0.0.1:{self._target}", f"127.0.0.1:{self.port}")
        assert self.url != url, "The proxy only serves URLs on 127.0.0.1."
        self.swallowed = 0
        self._swallowing = False
        self._writers = set()
        self._silenced = set()
        self._server = None
        self._loop = BackgroundLoop()
        self.restore()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def cut(self):
        """Drop every connection and refuse new ones, until `restore`."""
        self._loop.call(self._server.close)
        self.drop_connections()

    def drop_connections(self):
        """Drop every connection, but accept new ones."""
        self._loop.call(lambda: [writer.transport.abort() for writer in self._writers])

    def point_at(self, url):
        """Lead new connections to another server, as a DNS name or a virtual address does in a failover."""
        self._target = urlsplit(url).port

    def silence(self):
        """Keep the open connections, but carry nothing more on them, not even their end. New ones work."""
        self._loop.call(lambda: self._silenced.update(self._writers))

    def swallow_replies(self):
        """Deliver requests but lose their answers, until `restore`. `swallowed` counts the bytes."""
        self._swallowing = True

    def restore(self):
        if self._swallowing:
            self.drop_connections()  # They have a hole in them.
            self._swallowing = False
        if not (self._server and self._server.is_serving()):
            self._server = self._loop.run(asyncio.start_server(self._connect, "127.0.0.1", self.port))

    def close(self):
        self.cut()
        self._loop.close()

    async def _connect(self, from_client, to_client):
        writers = {to_client}
        try:
            with suppress(OSError, asyncio.CancelledError):
                from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target)
                writers.add(to_server)
                if self._server.is_serving():
                    self._writers |= writers
                    await asyncio.gather(
                        self._copy(from_client, to_server, replies=False),
                        self._copy(from_server, to_client, replies=True),
                    )
        finally:
            self._writers -= writers
            self._silenced -= writers
            for writer in writers:
                writer.close()

    async def _copy(self, reader, writer, *, replies):
        with suppress(OSError):
            while data := await reader.read(65536):
                if replies and self._swallowing:
                    self.swallowed += len(data)
                elif writer not in self._silenced:
                    writer.write(data)
                    await writer.drain()
        if writer not in self._silenced:
            writer.close()
