"""Sends Celery tasks, and keeps requests for a drive from piling up."""

import asyncio
from contextlib import suppress
from typing import Any

from celery import Celery

from flue_workers.coordination.link import RedisLink, RedisUnavailable
from flue_workers.coordination.transport import producer_on
from flue_workers.ids import new_id

DRIVE = "flue:drive@v1"
ATTEMPT = "flue:attempt@v1"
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
    return redis.call('LLEN', KEYS[2]) == 0
end
return false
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


class Tasks:
    """Never blocks or raises. A message that Redis does not take is dropped, and the drive sends it again."""

    def __init__(self, link: RedisLink) -> None:
        self._link = link
        self._drive_key = f"{link.prefix}drive"
        self._amqp: Any = Celery(set_as_current=False, fixups=[]).amqp
        self._producer = producer_on(link)
        self._is_drive_wanted = False
        self._requesting: asyncio.Task[None] | None = None

    def send(
        self,
        task: str,
        task_id: str,
        queue: str,
        kwargs: dict[str, Any],
        limits: tuple[float, float] | tuple[None, None] = (None, None),
    ) -> None:
        """`limits` are the soft and hard time limits."""
        soft, hard = limits
        # `Celery.send_task` does the same, but also consults the broker and the result backend that
        # the environment may have set for the user's own Celery app.
        message = self._amqp.as_task_v2(
            task_id,
            task,
            kwargs=kwargs,
            soft_time_limit=soft,
            time_limit=hard,
            ignore_result=True,
            argsrepr="()",
            kwargsrepr=repr(kwargs),
        )
        self._producer.publish(
            message.body, routing_key=queue, serializer="json", headers=message.headers, **message.properties
        )

    def drop_queue(self, queue: str) -> None:
        self._link.post("DEL", self._link.prefix + queue)

    def ensure_drive(self) -> None:
        """See to it that a drive pass begins after this moment."""
        self._is_drive_wanted = True
        if self._requesting is None or self._requesting.done():
            self._requesting = asyncio.create_task(self._request_drives())

    def replace_drive(self) -> None:
        """Like `ensure_drive`, but does not count on the drive that is under way, which may have died."""
        self._link.post("DEL", self._drive_key)
        self.ensure_drive()

    async def flush(self) -> None:
        """Wait until every message so far has reached Redis or been dropped."""
        if self._requesting is not None:
            await asyncio.wait([self._requesting])
        await self._link.flush()

    async def begin_drive(self) -> bool:
        """False if a live drive will make the pass instead."""
        return await self._drive_step(_BEGIN, without_redis=True)

    async def drive_again(self) -> bool:
        """End a pass. True if work arrived during it."""
        return await self._drive_step(_END, without_redis=False)

    async def _request_drives(self) -> None:
        while self._is_drive_wanted:
            self._is_drive_wanted = False
            with suppress(RedisUnavailable):
                if await self._link.ask("EVAL", _ENSURE, 2, self._drive_key, self._link.prefix + DRIVE_QUEUE):
                    self.send(DRIVE, new_id("drive"), DRIVE_QUEUE, {})

    async def _drive_step(self, script: str, *, without_redis: bool) -> bool:
        try:
            return bool(await self._link.ask("EVAL", script, 1, self._drive_key))
        except RedisUnavailable:
            return without_redis
