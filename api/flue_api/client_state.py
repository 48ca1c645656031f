"""The one way in which a client replaces an instance's state, over a socket or in a request."""

from typing import Any

from flue_api.auth.access import Access, forbidden
from flue_workers.engine.instance.hooks import allows
from flue_workers.engine.instance.live_instance import LiveInstance


async def replace_state(me: LiveInstance, access: Access, value: Any) -> None:
    """Raises `Refusal` unless the agent's `may_set_state` hook, or else the default, allows it."""
    hook = me.definition.handlers.get("may_set_state")
    # A model's tools keep what they trust in the state, such as the refunds already paid.
    if hook is None and me.definition.model_loop is not None and access.is_user:
        raise forbidden("A user cannot set this agent's state.", "Accept changes with @agent.may_set_state.")

    async def check() -> None:
        if hook is not None and not await allows(hook, me, access.principal, value):
            raise forbidden("The agent does not accept this change to its state.")

    await me.replace_state(value, check)
