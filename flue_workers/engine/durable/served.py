"""The engine contract for a served agent: its `@durable_operation`s are stored, and its waits park.

A served run is never replayed. It resumes from its stored messages, so keys name a place in those.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import Any

from pydantic import JsonValue
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.durable_exec import external_event_scope
from pydantic_ai.messages import ModelResponse

from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.durable import operations, records
from flue_workers.engine.durable.backend import Unit
from flue_workers.engine.durable.digests import digest
from flue_workers.engine.durable.events import Ask, EventWaiter, wait_for_token
from flue_workers.engine.durable.operations_engine import OperationsEngine, needs_engine
from flue_workers.engine.instance.scope import Scope, running_scope

#: The fields of `DeferredToolResults`, each of which is keyed by tool call id.
_BY_CALL_ID = ("approvals", "calls", "metadata", "answered_by")


@contextmanager
def engine_contract(reply: ReplyContext) -> Iterator[list[AbstractCapability[Any]]]:
    """Hold this around a run, and add the capabilities that it gives. Most agents need none."""
    run = _ServedRun(reply)
    with external_event_scope(run):
        yield [OperationsEngine(run.run_operation, run)] if needs_engine(reply.definition) else []


class _ServedRun(EventWaiter):
    def __init__(self, reply: ReplyContext) -> None:
        self._reply = reply

    @cached_property
    def _hooks(self) -> Scope:
        """The scope of code that is in no tool."""
        return Scope(self._reply, f"{self._reply.submission.id} hooks", may_wait=False)

    async def run_operation(self, unit: Unit, node: str | None) -> Any:
        ctx, arguments = unit.ctx, digest(unit.arguments)
        if (scope := running_scope.get()) is not None:
            key = records.next_key(scope, unit.name, arguments)
        else:
            # Hooks that open a run are called again whenever it resumes, so their place never changes.
            place = node and (node, await self._stored_place(), ctx and ctx.tool_call_id)
            key = records.next_key(scope := self._hooks, place, unit.name, arguments)
        return await operations.operate(scope, key, unit.name.partition("__")[2], unit)

    async def wait(self, name: str, *, ask: Ask, timeout: timedelta | None) -> JsonValue:
        if running_scope.get() is not None:
            return await super().wait(name, ask=ask, timeout=timeout)
        key = records.next_key(self._hooks, await self._stored_place(), "event", name)
        with (scope := Scope(self._reply, f"{key}.wait", may_wait=True)).entered(scope.identity):
            return self._without_finished_calls(await wait_for_token(scope, key, name, ask, timeout))

    async def _stored_place(self) -> list[str]:
        """Committed first, because a response that a crash lost would come back with other ids."""
        await self._reply.writer.commit()
        return self._latest_call_ids()

    def _latest_call_ids(self) -> list[str]:
        """They stand for how far the reply has come, because a conversation never uses one twice."""
        for message in reversed(self._reply.writer.memory.messages):
            if isinstance(message, ModelResponse) and message.tool_calls:
                return [call.tool_call_id for call in message.tool_calls]
        return []

    def _without_finished_calls(self, answer: JsonValue) -> JsonValue:
        """A resumed run asks only about the calls that are left, and refuses a decision on any other."""
        if not isinstance(answer, dict):
            return answer
        left = {call.tool_call_id for call in self._reply.writer.memory.open_calls()}
        finished = set(self._latest_call_ids()) - left
        return answer | {
            name: {call_id: each for call_id, each in decided.items() if call_id not in finished}
            for name in _BY_CALL_ID
            if isinstance(decided := answer.get(name), dict)
        }
