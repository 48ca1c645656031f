"""The `Instance` that user code is given. Every write passes the fence of whoever holds it."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar, cast

from flue_workers.access import NOBODY, Caller
from flue_workers.address import is_storable
from flue_workers.conversation.encoding import dumps, jsonable, loads
from flue_workers.conversation.inputs import Message
from flue_workers.definition import BusyPolicy
from flue_workers.engine import crash_points
from flue_workers.engine.calling import call
from flue_workers.engine.dispatch.admission import prepared
from flue_workers.engine.instance.broadcasts import frame_text
from flue_workers.engine.instance.scope import Scope, running_scope
from flue_workers.engine.instance.state import Edit
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import InstanceDeleted, RpcError
from flue_workers.ids import new_id
from flue_workers.instance import Child, Instance, Schedule, running_instance
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import deletion, instances, schedules, state
from flue_workers.ledger.instances.schedules import ScheduleRequest, ScheduleRow
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import admission, fence, settling
from flue_workers.ledger.submissions.admission import AdmitRequest
from flue_workers.ledger.submissions.fence import Authority
from flue_workers.schedule_spec import ScheduleSpec

T = TypeVar("T")


class ReadOnly(RpcError):
    def __init__(self) -> None:
        super().__init__("Connection is readonly")


class LiveInstance(Instance):
    def __init__(
        self,
        runtime: Runtime,
        contents: Contents,
        authority: Authority | None = None,
        *,
        above: tuple[Authority, ...] = (),
        readonly: bool = False,
        caller: Caller = NOBODY,
        context: Any = None,
    ) -> None:
        """`above` holds the authorities of the ancestors through which this instance was reached."""
        row = contents.instance
        self.uid, self.path, self.tenant, self.agent = row.uid, row.path, row.tenant, row.agent
        self.address = row.address
        self.name = self.address.name
        self.initial_data = contents.initial_data
        self.caller = caller
        self.submission_id: str | None = authority.submission if isinstance(authority, Claim) else None
        self._context = context
        self.definition = runtime.app.agents[row.agent]
        self.state_version = row.state_version
        self._stored_state = contents.state
        self._runtime = runtime
        self._authority = authority or row.uid
        self._above = above
        self._readonly = readonly

    @contextmanager
    def as_current(self) -> Iterator[None]:
        token = running_instance.set(self)
        try:
            yield
        finally:
            running_instance.reset(token)

    @cached_property
    def context(self) -> Any:
        if self._context is None:
            return None
        # A child that names no type is given the context as its ancestors see it.
        agents = (self._runtime.app.agents.get(hop.agent) for hop in reversed(self.address.hops))
        typed = next((agent for agent in agents if agent and agent.context_type), self.definition)
        return typed.context_adapter.validate_json(dumps(self._context))

    @property
    def encoded_state(self) -> str:
        return self._stored_state or dumps(jsonable(self.definition.state))

    @property
    def state(self) -> Any:
        return loads(self.encoded_state)

    async def refresh_state(self) -> None:
        if contents := await self._runtime.read(state.contents, self.uid):
            self._stored_state, self.state_version = contents.state, contents.instance.state_version

    @asynccontextmanager
    async def edit_state(self) -> AsyncIterator[Any]:
        async with self._editing() as edit:
            if edit.value is None:
                edit.value = {}
            yield edit.value

    async def replace_state(self, value: Any, check: Callable[[], Awaitable[None]] | None = None) -> None:
        """`check` may raise to refuse. Meanwhile `state` is the stored value, which cannot change."""
        async with self._editing() as edit:
            if check is not None:
                self._stored_state, self.state_version = edit.encoded, edit.version
                await check()
            edit.value = value

    async def submit(
        self, body: str, *, idempotency_key: str | None = None, when_busy: BusyPolicy | None = None
    ) -> str:
        if not isinstance(body, str):
            raise TypeError(f"A message is text, not {type(body).__name__}.")
        scope, limits = running_scope.get(), self._runtime.settings
        key = idempotency_key or (scope.key("submit", self.uid, body) if scope else None)
        request = AdmitRequest(
            agent=self.definition,
            message=Message(body, caller=self.caller, context=self._context),
            idempotency_key=key,
            when_busy=when_busy,
        )
        request = await prepared(self._runtime, request)
        admitted = await self._write(
            lambda tx, held: admission.admit_to(tx, fence.hold(tx, held), request, limits)
        )
        return admitted.submission_id

    async def emit(self, name: str, data: Any) -> None:
        if not isinstance(name, str) or not name:
            raise ValueError("A data part needs a name.")
        await self._own_scope("emit").emit(name, jsonable(data))

    async def step(self, name: str, fn: Callable[[str], T | Awaitable[T]]) -> T:
        scope = self._own_scope("step")
        key = scope.key("step", name)
        if key not in scope.steps:
            began = time.monotonic()
            result = await call(fn, key)
            crash_points.reached("step_ran")
            await scope.save_step(key, name, jsonable(result), time.monotonic() - began)
            crash_points.reached("step_result")
        # The stored form even the first time, so that a rerun sees nothing different.
        return cast(T, loads(dumps(scope.steps[key])))

    async def broadcast(self, message: Any) -> None:
        text = frame_text(message)
        await self._write(fence.hold, readonly_too=True)
        self._runtime.broadcasts.send(self.uid, text)

    async def schedule(
        self,
        callback: str | Callable[..., Any],
        payload: Any = None,
        *,
        at: datetime | None = None,
        delay: float | timedelta | None = None,
        every: float | timedelta | None = None,
        cron: str | None = None,
        timezone: str = "UTC",
        key: str | None = None,
    ) -> Schedule:
        name = callback if isinstance(callback, str) else callback.__name__
        if name not in self.definition.callbacks:
            raise ValueError(
                f"The agent {self.agent!r} has no callback {name!r}. Mark it with @agent.callback."
            )
        if key is not None and not (isinstance(key, str) and is_storable(key)):
            raise ValueError("A schedule's key is text, without NUL or a lone surrogate.")
        scope, most = running_scope.get(), self._runtime.settings.max_schedules
        request = ScheduleRequest(
            id=f"sched_{scope.key('schedule', self.uid, name)}" if scope else new_id("sched"),
            callback=name,
            payload=jsonable(payload),
            spec=ScheduleSpec.parse(at=at, delay=delay, every=every, cron=cron, timezone=timezone),
            timeout=self.definition.timeout,
            key=key,
            caller=self.caller,
        )
        return described(await self._write(lambda tx, held: schedules.add(tx, held, request, most)))

    async def schedules(self) -> list[Schedule]:
        return [described(row) for row in await self._runtime.read(schedules.of_instance, self.uid)]

    async def cancel_schedule(self, schedule_id: str) -> bool:
        return is_storable(schedule_id) and await self._write(
            lambda tx, held: schedules.cancel(tx, held, schedule_id)
        )

    async def destroy(self) -> None:
        await self._write(lambda tx, held: deletion.delete_at(tx, self.address, held))

    async def children(self) -> list[Child]:
        return [
            Child(row.agent, row.address.name, row.uid, row.path, datetime.fromtimestamp(row.created_at, UTC))
            for row in await self._runtime.read(instances.children, self.uid)
        ]

    async def spawn(self, agent_name: str, name: str, *, initial_data: Any = None) -> "LiveInstance":
        address, limits, data = (
            self.address.child(agent_name, name),
            self._runtime.settings,
            jsonable(initial_data),
        )
        self._runtime.app.route(address)
        address.check_depth(limits.max_depth)

        def create(tx: Transaction, held: Authority) -> Contents | None:
            parent = fence.hold(tx, held)
            child, _ = instances.lock_or_create(
                tx, address, parent, max_children=limits.max_children, initial_data=data
            )
            return state.contents(tx, child.uid)

        if (contents := await self._write(create)) is None:
            raise InstanceDeleted(f"{address.path} was deleted.")
        above = (*self._above, self._authority)
        child = LiveInstance(self._runtime, contents, above=above, caller=self.caller, context=self._context)
        child.submission_id = self.submission_id
        return child

    async def has_child(self, agent_name: str, name: str) -> bool:
        child = await self._runtime.read(instances.find, self.address.child(agent_name, name))
        return child is not None and child.parent_uid == self.uid

    async def abort_child(self, agent_name: str, name: str) -> bool:
        address = self.address.child(agent_name, name)

        def abort(tx: Transaction, held: Authority) -> bool:
            fence.hold(tx, held)
            return settling.abort_at(tx, address)

        return await self._write(abort)

    async def delete_child(self, agent_name: str, name: str) -> None:
        address = self.address.child(agent_name, name)
        await self._write(lambda tx, held: deletion.delete_at(tx, address, held))

    @asynccontextmanager
    async def _editing(self) -> AsyncIterator[Edit]:
        initial = dumps(jsonable(self.definition.state))
        async with self._runtime.states.edit(self.uid, self._write, initial) as edit:
            yield edit
        self._stored_state, self.state_version = edit.encoded, edit.version

    async def _write(self, verb: Callable[[Transaction, Authority], T], *, readonly_too: bool = False) -> T:
        if self._readonly and not readonly_too:
            raise ReadOnly

        def fenced(tx: Transaction) -> T:
            for authority in self._above:
                fence.hold(tx, authority)
            return verb(tx, self._authority)

        return await self._runtime.write(fenced)

    def _own_scope(self, method: str) -> Scope:
        if (scope := running_scope.get()) is None or isinstance(self._authority, str):
            raise RuntimeError(
                f"{method}() works only on the instance that a tool or callback is running in."
            )
        return scope


def described(row: ScheduleRow) -> Schedule:
    next_at = datetime.fromtimestamp(row.next_at, UTC)
    return Schedule(
        row.id, row.callback, loads(row.payload), next_at, row.every, row.cron, row.timezone, row.key
    )
