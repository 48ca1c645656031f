"""The connection to Redis. A slow or absent server costs callers a moment at most, and never an error."""

import asyncio
import logging
import time
from typing import Any
from urllib.parse import urlsplit

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from flue_workers.errors import SetupError

log = logging.getLogger(__name__)

Command = tuple[str | int | float, ...]
REDIS_ERRORS = (RedisError, OSError)
TIMEOUT = 2.0
_REST_AFTER_FAILURE = 0.5


class RedisUnavailable(Exception):
    pass


class RedisLink:
    """Commands go in pipelines: one is under way while the next gathers."""

    def __init__(self, url: str, prefix: str, *, quiet: bool = False) -> None:
        self._url = url
        self._quiet = quiet
        self.prefix = prefix
        try:
            parts = urlsplit(url)
            # One more try replaces a connection that a restart has closed.
            self._client = self.new_client(retries=1)
        except ValueError:
            raise SetupError(
                "FLUE_REDIS_URL is not valid. Give it a redis://, rediss:// or unix:// URL."
            ) from None
        self.location = f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}"
        self._outbox: list[tuple[Command, asyncio.Future[Any] | None]] = []
        self._sending: asyncio.Task[None] | None = None
        self._failed_at: float | None = None

    def new_client(self, *, retries: int) -> Redis:
        """It connects when first used. Whoever uses it sets the time limits."""
        return Redis.from_url(
            self._url,
            decode_responses=True,
            protocol=2,
            socket_timeout=None,
            socket_connect_timeout=TIMEOUT,
            retry=Retry(NoBackoff(), retries),
            **({} if self._url.startswith("unix:") else {"socket_keepalive": True}),
        )

    def post(self, *command: str | int | float) -> None:
        """Send a command in the background, in order, or drop it if Redis is down."""
        self._enqueue(command, None)

    async def ask(self, *command: str | int | float) -> Any:
        """Send a command and return its reply as redis-py parses it. Raises `RedisUnavailable`."""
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
        await self._client.aclose()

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
            pipeline = self._client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            async with asyncio.timeout(TIMEOUT):
                results = await pipeline.execute(raise_on_error=False)
        except Exception as error:  # Whatever it is, callers are waiting for an answer.
            if self._failed_at is None and not self._quiet:
                log.warning("%s is not answering: %s", self.location, str(error) or "timed out")
            self._failed_at = time.monotonic()
            return [error] * len(commands)
        self._failed_at = None
        return results
