"""One run of a nested agent, and how a replay recognises it."""

import asyncio
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from pydantic_ai import RunContext

from flue_workers.conversation.encoding import dumps
from flue_workers.engine.durable.digests import digest
from flue_workers.engine.instance.scope import Scope
from flue_workers.ledger.submissions.steps import Step

#: Begins the id of a run whose caller gave it none.
DEFAULT_ID_PREFIX = "flue-run-"
#: A replay that a deploy has changed may never get as far as the first run did.
_PATIENCE = 5.0


@dataclass
class NestedRun:
    agent: str
    key: str
    #: For a new, unnamed run: its place among the runs of this agent that the scope makes in sequence.
    place: str | None = None
    #: How many model requests it has begun.
    requests: int = 0
    _progress: asyncio.Event = field(default_factory=asyncio.Event)

    def begin_request(self) -> None:
        self.requests += 1
        self._progress.set()

    async def reach_request(self, number: int) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while self.requests < number:
                    self._progress.clear()
                    await self._progress.wait()


current_run: ContextVar[NestedRun | None] = ContextVar("nested_run", default=None)


async def hold_if_cancelled(scope: Scope) -> None:
    """A replay takes a cancelled run through what it had stored, and must take it no further."""
    if (run := current_run.get()) is not None:
        await scope.cancellations.hold_if_cancelled(run.key)


async def begin_run(scope: Scope, agent: str, ctx: RunContext[Any]) -> NestedRun:
    """A run is known by its agent and its `run_id`, or else by its agent and what it was asked."""
    is_named = not (ctx.run_id or "").startswith(DEFAULT_ID_PREFIX)
    label = scope.keys.of_name("run", agent, ctx.run_id if is_named else digest([ctx.prompt, ctx.messages]))
    traits = {"branch": scope.branches.name, "deps": digest(ctx.deps)}
    place = scope.keys.next("place", agent) if scope.branches.name == "" and not is_named else None
    await scope.load()
    key = _match(scope, label, traits)
    scope.agent_runs.add(key)
    scope.branches.record_run(key)
    if key in scope.log.steps:
        return NestedRun(agent, key)
    with scope.host.waiter.busy():
        await scope.log.save(Step(key, agent, "effect", dumps(traits)))
    return NestedRun(agent, key, place)


def _match(scope: Scope, label: str, traits: dict[str, str | None]) -> str:
    """Parallel runs with one label may begin in another order, so their branch and deps tell them apart."""
    best, best_score = None, 0
    for key in (f"{label}.{number}" for number in count()):
        if key in scope.agent_runs:
            continue
        if (record := scope.log.steps.get(key)) is None:
            break
        stored = record.value
        is_same_branch = traits["branch"] is not None and stored["branch"] == traits["branch"]
        if stored == traits:
            return key
        if (score := 2 * is_same_branch + (stored["deps"] == traits["deps"])) > best_score:
            best, best_score = key, score
    return best or key
