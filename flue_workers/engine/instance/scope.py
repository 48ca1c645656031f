"""The piece of work that user code runs as part of."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cached_property
from typing import Protocol

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.waits import Call, Wait
from flue_workers.engine.instance.branches import Branches
from flue_workers.engine.instance.cancellations import Cancellations
from flue_workers.engine.instance.keys import Keys, hashed
from flue_workers.engine.workflows.activity import Activity, Task
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.engine.workflows.waiter import Waiter
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.waits.opening import ChildTask, WaitRequest


class Host(Protocol):
    """What a scope needs of its attempt."""

    claim: Claim
    #: The scopes that are running, each by the id of its call or step.
    scopes: dict[str, "Scope"]

    @property
    def step_log(self) -> StepLog: ...

    @property
    def waiter(self) -> Waiter: ...

    @property
    def reply_id(self) -> str | None: ...

    @property
    def max_step_bytes(self) -> int: ...

    @property
    def is_stopping(self) -> bool: ...

    def check_running(self) -> None: ...

    def show_once(self, key: str, *chunks: Json) -> None: ...

    async def commit_if_large(self) -> None: ...

    def adopt(self, task: Task) -> None: ...

    async def begin_call(self, call_id: str) -> None: ...

    def end_call(self, call_id: str) -> None: ...


class Scope:
    """One tool call, callback, workflow or step. Running it again yields the same keys."""

    def __init__(
        self,
        host: Host,
        identity: str,
        *,
        call_id: str | None = None,
        may_wait: bool,
        is_workflow: bool = False,
    ) -> None:
        self.host = host
        self.identity = identity
        #: The tool call that it is, or is part of.
        self.call_id = call_id
        #: Whether it is safe to run again from its start, which is how a wait ends.
        self.may_wait = may_wait
        self.is_workflow = is_workflow
        self.activity = Activity()
        self.loop = asyncio.get_running_loop()
        self.branches = Branches()
        self.keys = Keys(identity, self.branches, self.activity, is_workflow=is_workflow)
        #: The keys of the nested agents' runs that its code has begun.
        self.agent_runs: set[str] = set()
        self._is_step = False
        self._has_ended = False

    @property
    def log(self) -> StepLog:
        return self.host.step_log

    @cached_property
    def cancellations(self) -> Cancellations:
        host = self.host
        return Cancellations(
            host.claim, self.log, host.waiter, self.activity, lambda: host.is_stopping or self._has_ended
        )

    @contextmanager
    def entered(self, running_id: str) -> Iterator[None]:
        self.host.scopes[running_id] = self
        token = running_scope.set(self)
        try:
            with self.activity.watching() if self.may_wait else nullcontext():
                yield
        finally:
            running_scope.reset(token)
            del self.host.scopes[running_id]
            # A task that the code left in a step would otherwise run on, with no slot and no deadline.
            self._has_ended = True
            for task in self.activity.waiting_tasks - {asyncio.current_task()}:
                self.host.adopt(task)
                task.cancel()

    @asynccontextmanager
    async def in_step(self, try_key: str, *, may_wait: bool = True) -> AsyncIterator["Scope"]:
        """A replay skips a finished step, so what happens inside one must not be counted outside it."""
        # A shutdown lets a workflow's running steps finish. It lets a tool or a callback finish as a whole.
        is_call = self.is_workflow and not self._is_step
        may_wait &= self.may_wait
        inner = Scope(
            self.host, try_key, call_id=self.call_id, may_wait=may_wait, is_workflow=self.is_workflow
        )
        inner._is_step = True
        if is_call:
            await self.host.begin_call(try_key)
        try:
            with self.activity.waiting(), inner.entered(try_key):
                yield inner
        finally:
            if is_call:
                self.host.end_call(try_key)

    async def load(self) -> None:
        self.host.check_running()
        if self._has_ended:
            raise RuntimeError("The code that started this task has ended, so it can take no more steps.")
        with self.host.waiter.busy():
            await self.log.load()

    def show_once(self, name: tuple[object, ...], *chunks: Json) -> None:
        self.host.show_once(self.keys.of_effect(*name), *chunks)

    async def wait(self, calls: Sequence[tuple[Call, ChildTask | None]]) -> list[Wait]:
        """Wait, as one step, until all of these have ended."""
        step = hashed(self.host.claim.submission, [call.id for call, _ in calls])
        requests = [
            WaitRequest(f"wait_{step}{at:06}", call, step, child) for at, (call, child) in enumerate(calls)
        ]
        await self.load()
        async with self.cancellations.repeating(step, calls[0][0].tool_name if calls else ""):
            return await self.host.waiter.wait(self.activity, requests)


running_scope: ContextVar[Scope | None] = ContextVar("running_scope", default=None)
