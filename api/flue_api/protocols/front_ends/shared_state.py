"""AG-UI's shared state, which is the instance's own."""

from typing import Any

from flue_api.auth.targets import Target
from flue_api.client_state import replace_state
from flue_workers.engine.dispatch.admission import creatable_by_message
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.errors import stream_not_found
from flue_workers.ledger.instances import instances, ownership, state


async def read(target: Target) -> Any:
    me = await _instance(target)
    return target.agent.state if me is None else me.state


async def store(target: Target, value: Any) -> None:
    """Creates the instance if need be. Raises `Refusal` if the agent does not accept the state."""
    if (me := await _instance(target)) is None:
        if value == target.agent.state:
            return
        await target.runtime.write(
            instances.reach,
            target.address,
            creatable_by_message(target.runtime, target.address),
            max_children=target.server.settings.max_children,
            requester=target.requester,
        )
        if (me := await _instance(target)) is None:
            raise stream_not_found()
    if value != me.state:
        await replace_state(me, target.access, value)


async def _instance(target: Target) -> LiveInstance | None:
    if (contents := await target.runtime.read(state.contents_at, target.address)) is None:
        return None
    ownership.require_owner(contents.instance, target.requester)
    return LiveInstance(target.runtime, contents, caller=target.access.principal.caller)
