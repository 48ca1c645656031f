"""The connection to Redis. A slow or absent server costs callers a moment at most, and never an error."""

import asyncio
import logging
import time
from typing import Any
from urllib.parse import urlsplit

from redis import RedisError, ResponseError
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError as RedisConnectionError

from flue_workers.errors import SetupError

log = logging.getLogger(__name__)

Command = tuple[str | int | float, ...]
REDIS_ERRORS = (RedisError, OSError)
TIMEOUT = 2.0
_REST_AFTER_FAILURE = 0.5


class RedisUnavailable(Exception):
    pass


class RedisLink:
    def __init__(self, url: str, prefix: str, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.prefix = prefix
        try:
            parts = urlsplit(url)
            self._connector = ConnectionPool.from_url(
                url,
                decode_responses=True,
                protocol=2,
                socket_connect_timeout=TIMEOUT,
                **({} if parts.scheme == "unix" else {"socket_keepalive": True}),
            )
        except ValueError:
            raise SetupError(
                "FLUE_REDIS_URL is not valid. Give it a redis://, rediss:// or unix:// URL."
            ) from None
        self.location = f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}"
        self._connection = self.new_connection()
        self._outbox: list[tuple[Command, asyncio.Future[Any] | None]] = []
        self._sending: asyncio.Task[None] | None = None
        self._failed_at: float | None = None

    def new_connection(self) -> AbstractConnection:
        """It connects when first used. Whoever uses it sets the time limits."""
        connection: AbstractConnection = self._connector.make_connection()  # type: ignore[no-untyped-call]
        connection.socket_timeout = None
        return connection

    def post(self, *command: str | int | float) -> None:
        """Send a command in the background, in order, or drop it if Redis is down."""
        self._enqueue(command, None)

    async def ask(self, *command: str | int | float) -> Any:
        """Send a command and return its reply as Redis gives it. Raises `RedisUnavailable`."""
        if self._failed_at is not None and time.monotonic() < self._failed_at + _REST_AFTER_FAILURE:
            raise RedisUnavailable(f"{self.location} is not answering")
        reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._enqueue(command, reply)
        if isinstance(result := await reply, Exception):
            raise RedisUnavailable(f"{self.location}: {str(result) or 'no answer'}")
        return result

    async def answers(self) -> bool:
        try:
            return bool(await self.ask("PING"))
        except RedisUnavailable:
            return False

    async def flush(self) -> None:
        """Wait until every command so far has been answered or dropped."""
        if self._sending is not None:
            await asyncio.wait([self._sending])

    async def close(self) -> None:
        await self.flush()
        await self._connection.disconnect(nowait=True)

    def _enqueue(self, command: Command, reply: asyncio.Future[Any] | None) -> None:
        self._outbox.append((command, reply))
        if self._sending is None:
            self._sending = asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        try:
            while self._outbox:
                batch, self._outbox = self._outbox, []
                results = await self._send([command for command, _ in batch])
                for (_, reply), result in zip(batch, results, strict=True):
                    if reply is not None and not reply.done():
                        reply.set_result(result)
        finally:
            self._sending = None

    async def _send(self, commands: list[Command]) -> list[Any]:
        try:
            async with asyncio.timeout(TIMEOUT):
                try:
                    results = await self._exchange(commands)
                except RedisConnectionError:
                    # One more try replaces a connection that a restart has closed.
                    results = await self._exchange(commands)
        except Exception as error:  # Whatever it is, callers are waiting for an answer.
            if self._failed_at is None and not self._quiet:
                log.warning("%s is not answering: %s", self.location, str(error) or "timed out")
            self._failed_at = time.monotonic()
            return [error] * len(commands)
        self._failed_at = None
        return results

    async def _exchange(self, commands: list[Command]) -> list[Any]:
        """On the bare connection, since redis-py's client and pool cost several times as much."""
        connection, replies = self._connection, []
        try:
            await connection.send_packed_command(connection.pack_commands(commands))
            for _ in commands:
                try:
                    replies.append(await connection.read_response())
                except ResponseError as refusal:
                    replies.append(refusal)
        except BaseException:
            # Replies that are left unread would be taken for those of the next commands.
            await connection.disconnect(nowait=True)
            raise
        return replies
