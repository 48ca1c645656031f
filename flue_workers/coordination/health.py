"""Finds out whether Redis does all that is asked of it. Even a full or read-only Redis answers PING."""

import asyncio
import time
from contextlib import suppress

from flue_workers.coordination.link import REDIS_ERRORS, TIMEOUT, Command, RedisLink, RedisUnavailable
from flue_workers.ids import new_id
from flue_workers.patience import Patience

_FRESH_FOR = 2.0
_PATIENCE = 0.5
#: A probe's keys expire, in case its last command is refused.
_KEY_LIFETIME_MS = 10_000


def _celery_patterns(link: RedisLink) -> list[str]:
    """What workers and Flower subscribe to. An ACL allows a pattern only if it lists that very pattern."""
    start = f"{link.prefix}/{link.address.options.get('db', 0)}."
    return [f"{start}celery.pidbox", f"{start}celeryev/*"]


def acl_rules(link: RedisLink) -> str:
    """What to give a Redis user that is limited to the prefix."""
    channels = " ".join(f"&{each}" for each in (f"{link.prefix}*", *_celery_patterns(link)))
    return f"~{link.prefix}* {channels} +@all -@dangerous"


async def takes_messages(link: RedisLink) -> bool:
    key = f"{link.prefix}probe:{new_id('list')}"
    try:
        await _ask_all(link, [("LPUSH", key, ""), ("DEL", key)])
    except RedisUnavailable:
        return False
    return True


async def check(link: RedisLink) -> None:
    """Try each kind of command and subscription. Raises `RedisUnavailable` for the first that fails."""
    await _ask_all(link, _sample_commands(f"{link.prefix}probe:{new_id('key')}"))
    await _subscribe(link)


class RedisHealth:
    """The outcome of a recent `check`, for a caller that is asked often and must answer promptly."""

    def __init__(self, link: RedisLink) -> None:
        self._link = link
        self._problem: str | None = None
        self._fresh_until = 0.0
        self._checking: asyncio.Task[None] | None = None

    async def problem(self) -> str | None:
        if time.monotonic() >= self._fresh_until:
            if self._checking is None or self._checking.done():
                self._checking = asyncio.create_task(self._check())
            await asyncio.wait([self._checking], timeout=_PATIENCE)
        return self._problem

    async def close(self) -> None:
        if self._checking is not None:
            self._checking.cancel()
            with suppress(asyncio.CancelledError):
                await self._checking

    async def _check(self) -> None:
        try:
            await check(self._link)
            self._problem = None
        except RedisUnavailable as failure:
            self._problem = f"Redis {failure.cause}."
        self._fresh_until = time.monotonic() + _FRESH_FOR


def _sample_commands(key: str) -> list[Command]:
    commands: list[Command] = [("SET", key, "", "PX", _KEY_LIFETIME_MS), ("GET", key), ("MGET", key)]
    for fill, *uses in (
        [("LPUSH", key, ""), ("LLEN", key), ("BRPOP", key, 0.01)],
        [("HSET", key, "a", 0), ("HINCRBYFLOAT", key, "a", 1), ("HMGET", key, "a"), ("HGETALL", key)],
        [("SADD", key, ""), ("SMEMBERS", key), ("SREM", key, "")],
        [("ZADD", key, 0, ""), ("ZREM", key, "")],
    ):
        commands += [("DEL", key), fill, ("PEXPIRE", key, _KEY_LIFETIME_MS), *uses]
    return [*commands, ("EXPIRE", key, 0), ("EVAL", "return 0", 0), ("TIME",), ("PUBLISH", key, "")]


async def _ask_all(link: RedisLink, commands: list[Command]) -> None:
    for reply in await asyncio.gather(*(link.ask(*each) for each in commands), return_exceptions=True):
        if isinstance(reply, BaseException):
            raise reply


async def _subscribe(link: RedisLink) -> None:
    commands = [
        ("SUBSCRIBE", f"{link.prefix}probe"),
        *(("PSUBSCRIBE", each) for each in _celery_patterns(link)),
    ]
    async with link.new_client(retries=0) as client, client.pubsub() as pubsub:
        for command in commands:
            try:
                async with Patience(TIMEOUT):
                    await pubsub.execute_command(*command)
                    await pubsub.get_message(timeout=None)
            except REDIS_ERRORS as error:
                raise link.report(error, " ".join(command)) from None
