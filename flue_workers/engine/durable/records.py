"""Stores a unit as a step, whose value holds the unit's `result` beside what this engine knows of it."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from pydantic_ai.durable_exec import record_durable_unit

from flue_workers.conversation.encoding import Json, dumps, jsonable
from flue_workers.engine.durable.runs import hold_if_cancelled
from flue_workers.engine.instance.scope import Scope
from flue_workers.engine.workflows import steps, values
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.ledger.submissions.steps import Step

_PREFIX = "unit_"


def next_key(scope: Scope, *name: object) -> str:
    return _PREFIX + scope.keys.next("unit", *name)


async def stored(
    scope: Scope,
    key: str,
    name: str,
    produce: Callable[[], Awaitable[Json]],
    *,
    failure_key: str | None = None,
    may_wait: bool = False,
) -> Json:
    """What `produce` gives or raises, or else what it gave or raised in an earlier attempt."""
    has_run = False

    async def encoded() -> str:
        nonlocal has_run
        has_run = True
        return dumps(jsonable(await produce()))

    await scope.load()
    if key not in scope.log.steps and failure_key not in scope.log.steps:
        await hold_if_cancelled(scope)
    record, raised = await steps.run_once(
        scope, key, name, encoded, failure_key=failure_key, may_wait=may_wait
    )
    # Pydantic AI leaves what was only replayed out of traces and metrics.
    record_durable_unit(executed=has_run)
    if record.outcome == "failed":
        raise raised or values.decode_error(record.value)
    value: Json = record.value
    return value


async def mark(scope: Scope, key: str, name: str, value: Any = None) -> None:
    """Store a fact that only a replay needs."""
    with scope.host.waiter.busy():
        await scope.log.save(Step(key, name, "effect", dumps(value)))


def all_in(log: StepLog) -> Iterator[Step]:
    return (step for step in list(log.steps.values()) if step.key.startswith(_PREFIX))
