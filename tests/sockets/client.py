"""A bare client of the socket protocol, which never reconnects and keeps every frame."""

import asyncio
import itertools
import json
import uuid
from contextlib import AsyncExitStack, suppress
from urllib.parse import urlencode

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tests.support.waiting import PATIENCE

DELETED = (1001, "Sub-agent deleted")
REFUSED = (4410, "Sub-agent deleted")


class CallFailed(Exception):
    pass


class Client:
    def __init__(self, wire, pk):
        self.wire, self.pk = wire, pk
        #: JSON objects are parsed, and anything else is kept as it came.
        self.frames = []
        self._ids = itertools.count()
        self._news = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def dial(cls, url, *, pk=None, **query):
        """Connect to an instance's http:// URL, whatever the server then does."""
        pk = pk or str(uuid.uuid4())
        address = f"ws{url.removeprefix('http')}?{urlencode({'_pk': pk, **query})}"
        options = {"proxy": None, "max_size": None, "ping_interval": None, "open_timeout": PATIENCE}
        return cls(await connect(address, **options), pk)

    @property
    def is_open(self):
        return not self._reader.done()

    @property
    def states(self):
        return [frame["state"] for frame in self.of_type("cf_agent_state")]

    @property
    def plain(self):
        return [frame for frame in self.frames if not isinstance(frame, dict)]

    def of_type(self, kind):
        return [frame for frame in self.frames if isinstance(frame, dict) and frame.get("type") == kind]

    async def until(self, predicate):
        """Return the first truthy `predicate()`. Raises `CallFailed` if the socket closes first."""
        async with asyncio.timeout(PATIENCE):
            while not (result := predicate()):
                if not self.is_open:
                    raise CallFailed(f"closed with {self.wire.close_code} {self.wire.close_reason}")
                self._news.clear()
                await self._news.wait()
        return result

    async def greeted(self):
        await self.until(lambda: self.of_type("cf_agent_mcp_servers"))
        return self

    async def reaches(self, state):
        await self.until(lambda: self.states[-1:] == [state])

    async def closed(self):
        await asyncio.wait_for(asyncio.shield(self._reader), PATIENCE)
        return self.wire.close_code, self.wire.close_reason

    async def send(self, frame):
        with suppress(ConnectionClosed):
            await self.wire.send(frame if isinstance(frame, str | bytes) else json.dumps(frame))

    async def set_state(self, state):
        await self.send({"type": "cf_agent_state", "state": state})

    async def begin(self, method, *args):
        call_id = str(next(self._ids))
        await self.send({"type": "rpc", "id": call_id, "method": method, "args": args})
        return call_id

    def replies(self, call_id):
        return [frame for frame in self.of_type("rpc") if frame["id"] == call_id]

    async def result(self, call_id):
        (last,) = await self.until(lambda: [each for each in self.replies(call_id) if each.get("done", True)])
        if not last["success"]:
            raise CallFailed(last["error"])
        return last.get("result")

    async def call(self, method, *args):
        return await self.result(await self.begin(method, *args))

    def deafen(self):
        """Stop reading, so that the client misses a close frame and can still write."""
        self.wire.transport.pause_reading()

    def listen(self):
        self.wire.transport.resume_reading()

    async def drop(self):
        """Vanish, as in a network failure."""
        self.wire.transport.abort()
        await self.closed()

    async def _read(self):
        try:
            with suppress(ConnectionClosed):
                async for message in self.wire:
                    is_object = isinstance(message, str) and message.startswith('{"')
                    self.frames.append(json.loads(message) if is_object else message)
                    self._news.set()
        finally:
            self._news.set()


class Clients(AsyncExitStack):
    """Opens clients on `Conversation`s, and drops them all at the end."""

    async def dial(self, instance, **options):
        credential = {"token": instance.token} if instance.token else {}
        client = await Client.dial(instance.url, **credential | options)
        self.push_async_callback(client.drop)
        return client

    async def open(self, instance, **options):
        return await (await self.dial(instance, **options)).greeted()

    async def refusal(self, instance, **options):
        """The close code, having checked that the client was shown nothing."""
        client = await self.dial(instance, **options)
        code, _ = await client.closed()
        assert client.frames == []
        return code
