"""The piece of work that user code runs as part of, which gives its steps and effects stable keys."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Protocol

from flue_workers.conversation.encoding import Json, dumps, json_hash
from flue_workers.conversation.waits import Call, Wait
from flue_workers.engine.workflows.activity import Activity, Task
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.engine.workflows.waiter import Waiter
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.waits import parking
from flue_workers.ledger.waits.opening import ChildTask, WaitRequest

_USED_TWICE = (
    "The name {!r} is used twice for different work. Steps are matched by name, so give each its own, "
    'as in f"fetch-{{number}}". To ask one child again, pass `step=`.'
)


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
        #: The keys of the nested agents' runs that its code has begun.
        self.agent_runs: set[str] = set()
        self._task = asyncio.current_task()
        self._is_step = False
        self._has_ended = False
        self._uses = Counter[str]()
        #: For each name, the work that it stands for and the task that last used it.
        self._names: dict[str, tuple[str, Task | None]] = {}
        self._given_up: set[str] = set()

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

    def name_key(self, *name: object) -> str:
        """A key that is the same for every use of `name`."""
        return _hashed(self.identity, dumps(name), 1)

    def key(self, *name: object) -> str:
        """A key for the next use of `name`. A loop that uses a name twice gets two."""
        label = dumps(name)
        self._uses[label] += 1
        return _hashed(self.identity, label, self._uses[label])

    def effect_key(self, *name: object) -> str:
        """Like `key`, but a parallel branch counts from its last step, as branches replay in any order."""
        branch = self._own_branch()
        return self.key(*name, *([branch.last_step] if branch and branch.last_step else []))

    @property
    def branch_name(self) -> str | None:
        """Empty in the scope's own task, and None in a parallel branch that has no name yet."""
        branch = self._own_branch()
        return branch.name if branch else ""

    def enter_branch(self) -> None:
        """Make the calling task a parallel branch, unless it is one already or is the scope's own."""
        task, branch = asyncio.current_task(), self._own_branch()
        if task is not self._task and (branch is None or branch.task is not task):
            _branch.set(_Branch(self, task, last_step=branch.last_step if branch else None))

    def name_branch(self, key: str) -> None:
        """Record a step for the branch that started the calling task."""
        if branch := self._own_branch():
            branch.name, branch.last_step = branch.name or key, key

    def step_key(self, kind: str, name: str, work: str | None = None) -> str:
        """The key of a step or a wait. With `work`, which describes it, every use of the name shares one."""
        self._claim_name(kind, name, work or kind)
        if work:
            key = self.name_key(kind, name)
        else:
            key = self.key(kind, name) if self.is_workflow else self.effect_key(kind, name)
        self.enter_branch()
        if branch := self._own_branch():
            # A new object, so that tasks which this one has started keep the step that they began after.
            _branch.set(replace(branch, name=branch.name or name, last_step=key))
        return key

    def _claim_name(self, kind: str, name: str, work: str) -> None:
        """Refuse a name that a replay could not tell from an earlier use of it."""
        if not isinstance(name, str) or not name:
            raise ValueError(f"A step's name must be text, not {name!r}.")
        if name in self._names and (self.is_workflow or kind == "ask"):
            earlier_work, task = self._names[name]
            is_parallel = kind != "ask" and self.activity.runs_beside_current_task(task)
            if kind == "step" or earlier_work != work or is_parallel:
                raise ValueError(_USED_TWICE.format(name))
        self._names[name] = work, asyncio.current_task()

    def _own_branch(self) -> "_Branch | None":
        branch = _branch.get()
        return branch if branch and branch.scope is self else None

    def show_once(self, name: tuple[object, ...], *chunks: Json) -> None:
        self.host.show_once(self.effect_key(*name), *chunks)

    async def wait(self, calls: Sequence[tuple[Call, ChildTask | None]]) -> list[Wait]:
        """Wait, as one step, until all of these have ended."""
        step = _hashed(self.host.claim.submission, [call.id for call, _ in calls])
        requests = [
            WaitRequest(f"wait_{step}{at:06}", call, step, child) for at, (call, child) in enumerate(calls)
        ]
        await self.load()
        async with self.cancellable(step, calls[0][0].tool_name if calls else ""):
            return await self.host.waiter.wait(self.activity, requests)

    @asynccontextmanager
    async def cancellable(self, key: str, name: str) -> AsyncIterator[None]:
        """If the code cancels the block, as the loser of a race, a replay sees it lose again."""
        # A retry of the submission starts afresh.
        marker = _hashed(self.host.claim.submission, key, "cancelled")
        if marker in self._given_up:
            raise ValueError(_USED_TWICE.format(name))
        try:
            if marker in self.log.steps:
                with self.activity.waiting():
                    await asyncio.Event().wait()
            yield
        except asyncio.CancelledError:
            self._given_up.add(marker)
            if not (self.host.is_stopping or self._has_ended or marker in self.log.steps):
                self.host.waiter.forget(key)
                with self.host.waiter.busy():
                    await self.log.once(
                        marker, name, lambda tx: parking.cancel_step(tx, self.host.claim, key)
                    )
            raise


@dataclass
class _Branch:
    """A task that a scope's code has started."""

    scope: Scope
    task: object
    #: It is known by the first step that it takes.
    name: str | None = None
    #: The key of its latest step, or of the one that it was started after.
    last_step: str | None = None


def _hashed(*parts: object) -> str:
    return json_hash(parts)[:32]


running_scope: ContextVar[Scope | None] = ContextVar("running_scope", default=None)
_branch: ContextVar[_Branch | None] = ContextVar("branch", default=None)
