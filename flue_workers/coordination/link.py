"""The connection to Redis. A slow or absent server costs callers a moment at most, and never an error."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any

from redis.asyncio import ConnectionPool, Redis, Sentinel
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import (
    AuthenticationError,
    NoPermissionError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisError,
    ResponseError,
)

from flue_workers.coordination.address import parse_address
from flue_workers.patience import Patience

log = logging.getLogger(__name__)

Command = tuple[str | int | float, ...]
REDIS_ERRORS = (RedisError, OSError)
TIMEOUT = 2.0
_REST_AFTER_FAILURE = 0.5
#: A lasting problem is logged again this often.
_REMIND_EVERY = 60.0


class RedisUnavailable(Exception):
    def __init__(self, message: str, cause: str = "is not answering") -> None:
        super().__init__(message)
        #: Completes "Redis ...". It names no host or user, so anyone may be told.
        self.cause = cause


def cause_of(error: Exception, command: object) -> str:
    match error:
        case ReadOnlyError():
            return "is a read-only replica"
        case OutOfMemoryError():
            return "has reached its maxmemory"
        case NoPermissionError():
            return f"has an ACL that refuses {command}, or its key or channel"
        case AuthenticationError():
            return "refuses the login"
        case ResponseError():
            return f"refuses {command}"
    return "is not answering"


class RedisLink:
    """Commands go in pipelines: one is under way while the next gathers."""

    def __init__(self, url: str, prefix: str, *, quiet: bool = False) -> None:
        self.prefix = prefix
        self.address = parse_address(url)
        self.location = self.address.location
        self._quiet = quiet
        self._sentinel: Sentinel | None = None
        if sentinels := self.address.sentinels:
            # Short, so that a Sentinel that has vanished leaves time to ask the next.
            limits = {"socket_timeout": TIMEOUT / 4, "socket_connect_timeout": TIMEOUT / 4}
            self._sentinel = Sentinel(sentinels.hosts, sentinel_kwargs=sentinels.options | limits)
        # One more try replaces a connection that a restart has closed.
        self._client = self.new_client(retries=1)
        self._outbox: list[tuple[Command, asyncio.Future[Any] | None]] = []
        self._sending: asyncio.Task[None] | None = None
        self._failure: RedisUnavailable | None = None
        self._resting_until = 0.0
        self._remind_at: dict[str, float] = {}

    def new_client(self, *, retries: int) -> Redis:
        """It connects when first used. Whoever uses it sets the time limits."""
        address = self.address
        options = {
            "socket_connect_timeout": TIMEOUT,
            **({} if "path" in address.options else {"socket_keepalive": True}),
            **address.options,
            "decode_responses": True,
            "protocol": 2,
            "socket_timeout": None,
            "retry": Retry(NoBackoff(), retries),
        }
        if self._sentinel and address.sentinels:
            name = address.sentinels.master_name
            client: Redis = self._sentinel.master_for(name, ssl=address.uses_tls, **options)
            return client
        return Redis.from_pool(ConnectionPool(address.connection_class, **options))

    def post(self, *command: str | int | float) -> None:
        """Send a command in the background, in order, or drop it if Redis is down."""
        self._enqueue(command, None)

    async def ask(self, *command: str | int | float) -> Any:
        """Send a command and return its reply as redis-py parses it. Raises `RedisUnavailable`."""
        if self._failure and time.monotonic() < self._resting_until:
            result = self._failure
        else:
            reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
            self._enqueue(command, reply)
            result = await reply
        if isinstance(result, RedisUnavailable):
            raise RedisUnavailable(str(result), result.cause)
        return result

    def report(self, error: Exception, command: object) -> RedisUnavailable:
        """Put a failure of `command` into words, and log them unless they were logged just now."""
        cause = cause_of(error, command)
        failure = RedisUnavailable(f"{self.location} {cause}: {str(error) or 'timed out'}", cause)
        if not self._quiet and time.monotonic() >= self._remind_at.get(cause, 0):
            self._remind_at[cause] = time.monotonic() + _REMIND_EVERY
            log.warning("%s", failure)
        return failure

    async def flush(self) -> None:
        """Wait until every command so far has been answered or dropped."""
        if self._sending is not None:
            await asyncio.wait([self._sending])

    async def close(self) -> None:
        await self.flush()
        await self._client.aclose()
        if self._sentinel:
            await asyncio.gather(*(each.aclose() for each in self._sentinel.sentinels))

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
        """Each command's reply, or a `RedisUnavailable` in its place."""
        try:
            async with Patience(TIMEOUT):
                replies = await self._execute(commands)
                if any(isinstance(reply, ReadOnlyError) for reply in replies):
                    # The primary has become a replica, and the address may lead to its successor by now.
                    await self._client.connection_pool.disconnect()
                    refused = [at for at, reply in enumerate(replies) if isinstance(reply, ReadOnlyError)]
                    again = await self._execute([commands[at] for at in refused])
                    for at, reply in zip(refused, again, strict=True):
                        replies[at] = reply
        except Exception as error:  # Whatever it is, callers are waiting for an answer.
            self._failure = self.report(error, "a new connection")
            self._resting_until = time.monotonic() + _REST_AFTER_FAILURE
            return [self._failure] * len(commands)
        self._failure = None
        return [
            self.report(reply, command[0]) if isinstance(reply, Exception) else reply
            for command, reply in zip(commands, replies, strict=True)
        ]

    async def _execute(self, commands: Sequence[Command]) -> list[Any]:
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return await pipeline.execute(raise_on_error=False)
