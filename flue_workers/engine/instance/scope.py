"""The piece of work that user code runs as part of, which gives its steps and effects stable keys."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

from flue_workers.conversation.encoding import Json, dumps
from flue_workers.conversation.waits import Call, Wait
from flue_workers.engine.workflows.activity import Activity
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.engine.workflows.waiter import Waiter
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions.steps import Step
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

    async def cancel_step(self, step: str) -> None: ...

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
        #: The keys of the nested agents' runs that its code has begun.
        self.agent_runs: set[str] = set()
        self._task = asyncio.current_task()
        self._is_step = False
        self._uses = Counter[str]()
        self._names: dict[str, str] = {}

    @property
    def log(self) -> StepLog:
        return self.host.step_log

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
        with self.host.waiter.busy():
            await self.log.load()

    def name_key(self, *name: object) -> str:
        """A key that is the same for every use of `name`."""
        return _hashed(self.identity, dumps(name), 1)

    def key(self, *name: object) -> str:
        """A key for the next use of `name`. A loop that uses a name twice gets two."""
        label = dumps(name)
        self._uses[label] += 1
        return _hashed(self.identity, label, self._uses[label])

    def effect_key(self, *name: object) -> str:
        """Like `key`, but counted apart in each parallel branch, since those may replay in another order."""
        return self.key(*name, *([branch] if (branch := self.branch_name) else []))

    @property
    def branch_name(self) -> str | None:
        """Empty in the scope's own task, and None in a parallel branch that has no name yet."""
        branch = _branch.get()
        return branch.name if branch and branch.scope is self else ""

    def enter_branch(self) -> None:
        """Make the calling task a parallel branch, unless it is one already or is the scope's own."""
        task, branch = asyncio.current_task(), _branch.get()
        if task is not self._task and (branch is None or branch.task is not task):
            _branch.set(_Branch(self, task))

    def name_branch(self, name: str) -> None:
        """A branch is known by the first step that it takes."""
        if (branch := _branch.get()) and branch.scope is self and branch.name is None:
            branch.name = name

    def claim_name(self, name: str, work: str, *, may_repeat: bool = False) -> None:
        """Refuse a name that a replay could not tell from an earlier use of it."""
        if not isinstance(name, str) or not name:
            raise ValueError(f"A step's name must be text, not {name!r}.")
        is_strict = self.is_workflow or work.startswith("ask")
        if is_strict and name in self._names and not (may_repeat and self._names[name] == work):
            raise ValueError(
                f"The name {name!r} is used twice for different work. Steps are matched by name, so give "
                'each its own, as in f"fetch-{number}". To ask one child again, pass `step=`.'
            )
        self._names[name] = work
        self.enter_branch()
        self.name_branch(name)

    def show_once(self, name: tuple[object, ...], *chunks: Json) -> None:
        self.host.show_once(self.effect_key(*name), *chunks)

    async def wait(self, calls: Sequence[tuple[Call, ChildTask | None]]) -> list[Wait]:
        """Wait, as one step, until all of these have ended."""
        step = _hashed(self.host.claim.submission, [call.id for call, _ in calls])
        await self.load()
        if (cancelled := f"{step}.cancelled") in self.log.steps:
            # The code gave this wait up, as the loser of a race. A replay must see it lose again.
            with self.activity.waiting():
                await asyncio.Event().wait()
        requests = [
            WaitRequest(f"wait_{step}{at:06}", call, step, child) for at, (call, child) in enumerate(calls)
        ]
        try:
            return await self.host.waiter.wait(self.activity, requests)
        except asyncio.CancelledError:
            if not self.host.is_stopping:
                with self.host.waiter.busy():
                    await self.log.save(Step(cancelled, calls[0][0].tool_name, "effect", "null"))
                    await self.host.cancel_step(step)
            raise


@dataclass
class _Branch:
    """A task that a scope's code has started."""

    scope: Scope
    task: object
    name: str | None = None


def _hashed(*parts: object) -> str:
    return hashlib.sha256(dumps(parts).encode()).hexdigest()[:32]


running_scope: ContextVar[Scope | None] = ContextVar("running_scope", default=None)
_branch: ContextVar[_Branch | None] = ContextVar("branch", default=None)
