"""`sleep` and `wait_for`."""

import asyncio
from datetime import timedelta
from typing import Any

from flue_workers.address import checked_name
from flue_workers.conversation.waits import Call
from flue_workers.engine.instance.scope import Scope
from flue_workers.errors import Refusal
from flue_workers.schedule_spec import checked_seconds

#: The drive looks at timers once a second, so a shorter pause is not worth parking for.
_SHORTEST_PARKED_PAUSE = 2.0


async def sleep(scope: Scope, name: str, duration: float | timedelta) -> None:
    seconds = checked_seconds("duration", duration)
    await scope.wait(
        [(Call("sleep", scope.keys.of_step("sleep", name), name, None, expires_after=seconds), None)]
    )


async def wait_for(scope: Scope, name: str, timeout: float | timedelta | None) -> Any:
    seconds = None if timeout is None else checked_seconds("timeout", timeout)
    try:
        checked_name(name)
    except Refusal:
        raise ValueError(f"An event's name must be able to stand in a URL, and {name!r} cannot.") from None
    (wait,) = await scope.wait(
        [(Call("event", scope.keys.of_step("event", name), name, None, expires_after=seconds), None)]
    )
    if "result" not in (answer := wait.answer or {}):
        raise TimeoutError(f"The event {name!r} did not arrive in time.")
    return answer["result"]


async def pause(scope: Scope, key: str, name: str, seconds: float) -> None:
    """The backoff between a step's tries."""
    if scope.may_wait and (seconds >= _SHORTEST_PARKED_PAUSE or key in scope.log.waits):
        await scope.wait([(Call("sleep", key, name, None, expires_after=seconds), None)])
    else:
        with scope.host.waiter.busy():
            await asyncio.sleep(seconds)
