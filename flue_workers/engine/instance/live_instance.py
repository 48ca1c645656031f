"""The `Instance` that user code is given. Every write passes the fence of whoever holds it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any

from flue_workers.access import NOBODY, Caller
from flue_workers.address import is_storable
from flue_workers.conversation import chunks
from flue_workers.conversation.encoding import Json, dumps, jsonable, loads
from flue_workers.conversation.inputs import Message
from flue_workers.definition import AgentDefinition, BusyPolicy
from flue_workers.engine.dispatch.admission import prepared
from flue_workers.engine.instance import files
from flue_workers.engine.instance.broadcasts import frame_text
from flue_workers.engine.instance.fenced_ledger import FencedLedger, busy, effect_key, recorded
from flue_workers.engine.instance.scope import Scope, running_scope
from flue_workers.engine.instance.state import Edit
from flue_workers.engine.runtime import Runtime
from flue_workers.engine.workflows import children, steps, timers
from flue_workers.ids import new_id
from flue_workers.instance import Child, File, Instance, Schedule, running_instance
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import attachments, deletion, instances, schedules, state
from flue_workers.ledger.instances.schedules import ScheduleRequest, ScheduleRow
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.rows import Claim, InstanceRow
from flue_workers.ledger.submissions import admission, fence, settling
from flue_workers.ledger.submissions.admission import AdmitRequest
from flue_workers.ledger.submissions.fence import Authority
from flue_workers.schedule_spec import ScheduleSpec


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
        self._ledger = FencedLedger(runtime, row.uid, self._authority, above, readonly=readonly)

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
        if contents := await self._ledger.read(state.contents, self.uid):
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
        limits, key = self._runtime.settings, effect_key("submit", self.uid, body)
        request = AdmitRequest(
            agent=self.definition,
            message=replace(self._sender(), body=body),
            idempotency_key=idempotency_key or key,
            when_busy=when_busy,
        )
        request = await prepared(self._runtime, request)
        submission_id: str = await self._ledger.write_once(
            key,
            "submit",
            lambda tx, held: admission.admit_to(tx, fence.hold(tx, held), request, limits).submission_id,
        )
        return submission_id

    async def emit(self, name: str, data: Any) -> None:
        if not isinstance(name, str) or not name:
            raise ValueError("A data part needs a name.")
        scope, data = self._own_scope("emit"), jsonable(data)
        if (reply_id := scope.host.reply_id) is None:
            raise RuntimeError("emit() works only in a tool or a workflow, while a reply is being written.")
        scope.show_once(("emit", name, data), chunks.data_part(reply_id, name, data))
        await scope.host.commit_if_large()

    async def attach(
        self, data: bytes | str, *, filename: str | None = None, media_type: str | None = None
    ) -> File:
        file = files.attachment_of(data, filename, media_type, self._runtime.settings.max_body_bytes)
        return await files.attach(self._ledger, self._own_scope("attach"), file)

    async def attachments(self) -> list[File]:
        return list(map(files.described, await self._ledger.read(attachments.of_instance, self.uid)))

    async def read_attachment(self, attachment_id: str) -> bytes:
        if is_storable(attachment_id):
            found = await self._ledger.read(attachments.read, self.uid, attachment_id)
            if found is not None:
                return found.data
        raise KeyError(f"This conversation has no file with the id {attachment_id!r}.")

    async def step(self, name: str, fn: Callable[[str], Any], *, retries: int = 0, backoff: float = 1) -> Any:
        if not callable(fn):
            raise TypeError("step() takes a function of the idempotency key, as in `lambda key: fetch()`.")
        return await steps.step(self._own_scope("step"), name, fn, retries, backoff)

    async def ask(self, agent_name: str, name: str, prompt: Any = None, *, step: str | None = None) -> Any:
        scope = self._waiting_scope("ask")
        return await children.ask(scope, self._askable(agent_name), name, prompt, self._sender(), step)

    async def map(
        self, agent_name: str, prompts: Mapping[str, Any], *, concurrency: int = 100
    ) -> dict[str, Any]:
        scope = self._waiting_scope("map")
        return await children.map_over(scope, self._askable(agent_name), prompts, self._sender(), concurrency)

    async def sleep(self, name: str, duration: float | timedelta) -> None:
        await timers.sleep(self._waiting_scope("sleep"), name, duration)

    async def wait_for(self, name: str, *, timeout: float | timedelta | None = None) -> Any:
        return await timers.wait_for(self._waiting_scope("wait_for"), name, timeout)

    async def broadcast(self, message: Any) -> None:
        text = frame_text(message)
        key = effect_key("broadcast", self.uid, text)
        if await recorded(key) is None:
            await self._ledger.write_once(
                key, "broadcast", lambda tx, held: fence.hold(tx, held).uid, readonly_too=True
            )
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
        when = {"at": at, "delay": delay, "every": every, "cron": cron, "timezone": timezone}
        return described(await self.add_schedule(name, payload, key=key, **when))

    async def add_schedule(self, callback: str, payload: Any, *, key: str | None, **when: Any) -> ScheduleRow:
        if callback not in self.definition.callbacks:
            raise ValueError(
                f"The agent {self.agent!r} has no callback {callback!r}. Mark it with @agent.callback."
            )
        if key is not None and not (isinstance(key, str) and is_storable(key)):
            raise ValueError("A schedule's key is text, without NUL or a lone surrogate.")
        made_as, most = effect_key("schedule", self.uid, callback), self._runtime.settings.max_schedules
        request = ScheduleRequest(
            id=f"sched_{made_as}" if made_as else new_id("sched"),
            callback=callback,
            payload=jsonable(payload),
            spec=ScheduleSpec.parse(**when),
            timeout=self.definition.timeout,
            key=key,
            caller=self.caller,
        )
        stored = await self._ledger.write_once(
            made_as, "schedule", lambda tx, held: vars(schedules.add(tx, held, request, most))
        )
        return ScheduleRow(**stored)

    async def schedules(self) -> list[Schedule]:
        return [described(row) for row in await self._ledger.read(schedules.of_instance, self.uid)]

    async def cancel_schedule(self, schedule_id: str) -> bool:
        return is_storable(schedule_id) and bool(
            await self._ledger.effect(
                "cancel_schedule", [schedule_id], lambda tx, held: schedules.cancel(tx, held, schedule_id)
            )
        )

    async def destroy(self) -> None:
        def delete(tx: Transaction, held: Authority) -> bool:
            return deletion.delete_at(tx, self.address, held)

        # An instance that deletes itself leaves nothing to record that in, and nothing to replay.
        await (self._ledger.effect("destroy", [], delete) if self._above else self._ledger.write(delete))

    async def children(self) -> list[Child]:
        return [
            Child(row.agent, row.address.name, row.uid, row.path, datetime.fromtimestamp(row.created_at, UTC))
            for row in await self._ledger.read(instances.children, self.uid)
        ]

    async def spawn(self, agent_name: str, name: str, *, initial_data: Any = None) -> "LiveInstance":
        address, limits, data = (
            self.address.child(agent_name, name),
            self._runtime.settings,
            jsonable(initial_data),
        )
        self._runtime.app.route(address)
        address.check_depth(limits.max_depth)

        def create(tx: Transaction, held: Authority) -> Json:
            parent = fence.hold(tx, held)
            child, _ = instances.lock_or_create(
                tx, address, parent, max_children=limits.max_children, initial_data=data
            )
            return vars(child)

        # A replay must not bring back a child that was deleted since. It gets that one, whose writes fail.
        row = InstanceRow(**await self._ledger.effect("spawn", [address.path], create))
        contents = await self._ledger.read(state.contents, row.uid) or Contents(row, data, None)
        above = (*self._above, self._authority)
        child = LiveInstance(self._runtime, contents, above=above, caller=self.caller, context=self._context)
        child.submission_id = self.submission_id
        return child

    async def has_child(self, agent_name: str, name: str) -> bool:
        child = await self._ledger.read(instances.find, self.address.child(agent_name, name))
        return child is not None and child.parent_uid == self.uid

    async def abort_child(self, agent_name: str, name: str) -> bool:
        address = self.address.child(agent_name, name)

        def abort(tx: Transaction, held: Authority) -> bool:
            fence.hold(tx, held)
            return settling.abort_at(tx, address)

        return bool(await self._ledger.effect("abort_child", [address.path], abort))

    async def delete_child(self, agent_name: str, name: str) -> None:
        address = self.address.child(agent_name, name)
        await self._ledger.effect(
            "delete_child", [address.path], lambda tx, held: deletion.delete_at(tx, address, held)
        )

    @asynccontextmanager
    async def _editing(self) -> AsyncIterator[Edit]:
        key = effect_key("edit_state", self.uid)
        if earlier := await recorded(key):
            # The block is given what it had the first time, and what it does to that is dropped.
            before = earlier.value["before"]
            yield Edit(loads(before), before, self.state_version)
            return
        initial = dumps(jsonable(self.definition.state))
        once = None if key is None else partial(self._ledger.write_once, key, "edit_state")
        with busy():
            async with self._runtime.states.edit(self.uid, self._ledger.write, initial, once) as edit:
                yield edit
        self._stored_state, self.state_version = edit.encoded, edit.version

    def _sender(self) -> Message:
        """An empty message that carries this instance's caller and context on."""
        return Message("", caller=self.caller, context=self._context)

    def _askable(self, agent_name: str) -> AgentDefinition:
        self._runtime.app.route(self.address.child(agent_name, "child"))
        if not (agent := self._runtime.app.agents[agent_name]).takes_messages:
            raise ValueError(f"The agent {agent_name!r} has no model, so it cannot be asked.")
        return agent

    def _own_scope(self, method: str) -> Scope:
        if (scope := running_scope.get()) is None or isinstance(self._authority, str):
            raise RuntimeError(
                f"{method}() works only on the instance that a tool, a callback or a workflow is running in. "
                "From a socket's handler, schedule a callback."
            )
        return scope

    def _waiting_scope(self, method: str) -> Scope:
        if not (scope := self._own_scope(method)).may_wait:
            raise RuntimeError(
                f"After {method}(), a tool runs again from its first line. If that is safe, "
                'mark the tool with metadata={"on_interrupt": "rerun"}.'
            )
        return scope


def described(row: ScheduleRow) -> Schedule:
    next_at = datetime.fromtimestamp(row.next_at, UTC)
    return Schedule(
        row.id, row.callback, loads(row.payload), next_at, row.every, row.cron, row.timezone, row.key
    )
