"""Sends Celery task messages.

They are written in Celery's message protocol 2 straight onto kombu's Redis lists, because Celery's
own client blocks, and cannot make "send a drive unless one is under way" a single step.
"""

import base64
import json
from contextlib import suppress
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from flue_workers.coordination.link import REDIS_ERRORS, TIMEOUT, Command, RedisLink, RedisUnavailable
from flue_workers.ids import new_id
from flue_workers.settings import Settings

DRIVE = "flue:drive@v1"
ATTEMPT = "flue:attempt@v1"
CALLBACK = "flue:callback@v1"
DELIVER = "flue:deliver@v1"
DRIVE_QUEUE = "flue.drive"

# One key says whether a drive is `sent`, `running`, or running with a pass to make `again`.
# It soon expires, so the death of a drive's worker holds up the next drive only briefly.
_ENSURE = """
local state = redis.call('GET', KEYS[1])
if state == 'running' then
    redis.call('SET', KEYS[1], 'again', 'KEEPTTL')
elseif not state then
    redis.call('SET', KEYS[1], 'sent', 'PX', 500)
    if redis.call('LLEN', KEYS[2]) == 0 then redis.call('LPUSH', KEYS[2], ARGV[1]) end
end
"""
_BEGIN = """
local state = redis.call('GET', KEYS[1])
if state == 'running' or state == 'again' then
    redis.call('SET', KEYS[1], 'again', 'KEEPTTL')
    return 0
end
redis.call('SET', KEYS[1], 'running', 'PX', 1500)
return 1
"""
_END = """
if redis.call('GET', KEYS[1]) == 'again' then
    redis.call('SET', KEYS[1], 'running', 'PX', 1500)
    return 1
end
redis.call('DEL', KEYS[1])
return 0
"""


def worker_queue(worker_id: str) -> str:
    return f"flue.worker.{worker_id}"


def envelope(
    task: str, task_id: str, queue: str, kwargs: dict[str, Any], limits: tuple[float, float] | None = None
) -> str:
    """`limits` are the soft and hard time limits."""
    headers = {
        "lang": "py",
        "task": task,
        "id": task_id,
        "root_id": task_id,
        "timelimit": [limits[1], limits[0]] if limits else [None, None],
        "argsrepr": "()",
        "kwargsrepr": repr(kwargs),
        "ignore_result": True,
    }
    properties = {
        "correlation_id": task_id,
        "delivery_mode": 2,
        "delivery_info": {"exchange": "", "routing_key": queue},
        "priority": 0,
        "body_encoding": "base64",
        "delivery_tag": new_id("tag"),
    }
    return json.dumps(
        {
            "body": base64.b64encode(json.dumps([[], kwargs, {}]).encode()).decode(),
            "content-encoding": "utf-8",
            "content-type": "application/json",
            "headers": headers,
            "properties": properties,
        }
    )


def _ensure_drive(prefix: str) -> Command:
    message = envelope(DRIVE, new_id("drive"), DRIVE_QUEUE, {})
    return ("EVAL", _ENSURE, 2, f"{prefix}drive", prefix + DRIVE_QUEUE, message)


class Tasks:
    def __init__(self, link: RedisLink) -> None:
        self._link = link

    def send(
        self, task: str, task_id: str, queue: str, kwargs: dict[str, Any], limits: tuple[float, float]
    ) -> None:
        self._link.post("LPUSH", self._link.prefix + queue, envelope(task, task_id, queue, kwargs, limits))

    def drop_queue(self, queue: str) -> None:
        self._link.post("DEL", self._link.prefix + queue)

    def ensure_drive(self) -> None:
        """See to it that a drive pass begins after this moment."""
        self._link.post(*_ensure_drive(self._link.prefix))

    async def begin_drive(self) -> bool:
        """False if a live drive will make the pass instead."""
        return await self._drive_step(_BEGIN, without_redis=True)

    async def drive_again(self) -> bool:
        """End a pass. True if work arrived during it."""
        return await self._drive_step(_END, without_redis=False)

    async def _drive_step(self, script: str, *, without_redis: bool) -> bool:
        try:
            return bool(await self._link.ask("EVAL", script, 1, f"{self._link.prefix}drive"))
        except RedisUnavailable:
            return without_redis


class BlockingDriveSender:
    """For beat, which has no event loop."""

    def __init__(self, settings: Settings) -> None:
        self._prefix = settings.redis_prefix
        self._client = Redis.from_url(
            settings.store_urls()[1],
            protocol=2,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            retry=Retry(NoBackoff(), 1),
        )

    def ensure(self) -> None:
        with suppress(*REDIS_ERRORS):
            self._client.execute_command(*_ensure_drive(self._prefix))  # type: ignore[no-untyped-call]
