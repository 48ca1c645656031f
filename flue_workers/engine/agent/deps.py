"""Makes a run's `deps`, and lets a generator clean up after the run."""

import inspect
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from flue_workers.engine.agent.interruptions import Parked, Restart
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.calling import resolved


@asynccontextmanager
async def deps_for(reply: ReplyContext) -> AsyncIterator[Any]:
    """A run's error is raised at the generator's `yield`, as in FastAPI, but cannot be swallowed there."""
    deps = await resolved(reply.definition.deps(reply.instance)) if reply.definition.deps else None
    generator = deps
    ended_by: BaseException | None = None
    async with AsyncExitStack() as stack:
        if inspect.isasyncgen(generator):
            deps = await stack.enter_async_context(asynccontextmanager(lambda: generator)())
        elif inspect.isgenerator(generator):
            deps = stack.enter_context(contextmanager(lambda: generator)())
        try:
            yield deps
        except (Parked, Restart) as interruption:
            # Nothing has gone wrong, so a transaction that the generator holds should commit.
            ended_by = interruption
        except BaseException as error:
            ended_by = error
            raise
    if ended_by is not None:
        raise ended_by
