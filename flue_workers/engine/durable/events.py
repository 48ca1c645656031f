"""`wait_for_external_event` as a durable wait. Its resume token is the name of an event."""

import secrets
from collections.abc import Awaitable, Callable
from datetime import timedelta

from pydantic import JsonValue
from pydantic_ai.exceptions import UserError
from pydantic_ai.external_events import ExternalEventError, ExternalEventWaiter

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.waits import Call
from flue_workers.engine.durable import records
from flue_workers.engine.durable.runs import current_run
from flue_workers.engine.instance.scope import Scope, running_scope

Ask = Callable[[str], Awaitable[JsonValue]]


class EventWaiter(ExternalEventWaiter):
    """For code that runs in a tool, a callback or a workflow."""

    async def wait(self, name: str, *, ask: Ask, timeout: timedelta | None) -> JsonValue:
        scope, run = running_scope.get(), current_run.get()
        assert scope is not None
        if not scope.may_wait:
            raise UserError(
                "After a wait for an external event, a tool runs again from its first line. If that is safe, "
                'mark the tool with metadata={"on_interrupt": "rerun"}.'
            )
        key = records.next_key(scope, run and run.key, "event", name)
        return await wait_for_token(scope, key, name, ask, timeout)


async def wait_for_token(scope: Scope, key: str, name: str, ask: Ask, timeout: timedelta | None) -> JsonValue:
    await scope.load()
    if (drawn := f"{key}.token") not in scope.log.steps:
        # Random, since whoever holds it decides. Stored first, so that a cut-off `ask` gets the same one.
        await records.mark(scope, drawn, name, secrets.token_hex(16))
    token: str = scope.log.steps[drawn].value

    async def produce() -> Json:
        return {"result": await ask(token)}

    answer: JsonValue = (await records.stored(scope, key, name, produce))["result"]
    if answer is None:
        seconds = None if timeout is None else timeout.total_seconds()
        (wait,) = await scope.wait([(Call("event", key, token, None, expires_after=seconds), None)])
        if wait.answer is None or "result" not in wait.answer:
            raise ExternalEventError(f"No answer arrived within {timeout}.")
        answer = wait.answer["result"]
    return answer
