"""`step`: runs a function once, and gives every replay its result or its error."""

import random
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any

from flue_workers.conversation.encoding import dumps, jsonable
from flue_workers.conversation.settlements import ReplyFailed
from flue_workers.engine import crash_points
from flue_workers.engine.calling import call
from flue_workers.engine.instance.scope import Scope
from flue_workers.engine.workflows import timers, values
from flue_workers.errors import LedgerUnavailable, StateLockLost, Superseded
from flue_workers.ledger.submissions.steps import Step

#: These say nothing about the step, so they are not its result.
_INTERRUPTIONS = (Superseded, LedgerUnavailable, StateLockLost, ReplyFailed)
_LONGEST_BACKOFF = 3600


class UnstorableResult(TypeError, ValueError):
    """The step's function returned, so trying it again would repeat its effect."""


async def step(scope: Scope, name: str, function: Callable[[str], Any], retries: int, backoff: float) -> Any:
    key = scope.keys.of_step("step", name)
    await scope.load()
    # A tool's step may also be cancelled by the model loop, and must then run again.
    async with scope.cancellations.repeating(key, name) if scope.is_workflow else nullcontext():
        return await _with_retries(scope, key, name, function, retries, backoff)


async def _with_retries(
    scope: Scope, key: str, name: str, function: Callable[[str], Any], retries: int, backoff: float
) -> Any:
    async def produce() -> str:
        return _encoded(scope, name, await call(function, key))

    for retry in range(retries):
        # Each failed try has a record, so that neither a crash nor a long pause starts the count again.
        if (last := scope.log.steps.get(key)) is None:
            last, _ = await run_once(scope, key, name, produce, failure_key=f"{key}.{retry}")
        if last.outcome == "completed" or last.key == key:
            return _result(scope, last, None)
        seconds = min(backoff * 2**retry, _LONGEST_BACKOFF) * random.uniform(1, 1.25)
        if f"{key}.{retry + 1}" not in scope.log.steps:
            await timers.pause(scope, f"{key}.{retry}", name, seconds)
    return _result(scope, *await run_once(scope, key, name, produce))


async def run_once(
    scope: Scope,
    key: str,
    name: str,
    produce: Callable[[], Awaitable[str]],
    *,
    failure_key: str | None = None,
    may_wait: bool = True,
) -> tuple[Step, Exception | None]:
    """Store the JSON that `produce` gives, or its error, unless either is stored.

    Gives the record, and the error if it was raised just now.
    """
    failure_key = failure_key or key
    if stored := scope.log.steps.get(key) or scope.log.steps.get(failure_key):
        return stored, None
    async with scope.in_step(failure_key, may_wait=may_wait):
        began = time.monotonic()
        try:
            encoded = await produce()
            crash_points.reached("step_ran")
            record, raised = Step(key, name, "completed", encoded), None
        except _INTERRUPTIONS:
            raise
        except Exception as error:
            # What a cancelled step makes of its cancellation is not its result.
            if scope.host.is_stopping:
                raise
            failed_as = key if isinstance(error, UnstorableResult) else failure_key
            record, raised = Step(failed_as, name, "failed", dumps(values.encode_error(error))), error
        await scope.log.save(record, time.monotonic() - began)
        crash_points.reached("step_result")
    return record, raised


def _encoded(scope: Scope, name: str, result: Any) -> str:
    try:
        encoded = dumps(values.encode(result) if scope.is_workflow else jsonable(result))
    except (TypeError, ValueError) as error:
        raise UnstorableResult(f"The step {name!r} ran, but its result cannot be stored. {error}") from error
    if len(encoded) > (limit := scope.host.max_step_bytes):
        raise UnstorableResult(
            f"The step {name!r} ran, but its result is {len(encoded)} bytes and the limit is {limit}."
        )
    return encoded


def _result(scope: Scope, record: Step, raised: Exception | None) -> Any:
    """The stored form even the first time, so that a replay sees nothing different."""
    if record.outcome == "completed":
        return values.decode(record.value) if scope.is_workflow else record.value
    rebuilt = values.decode_error(record.value)
    if raised is not None and not scope.is_workflow:
        raise raised
    raise rebuilt from raised
