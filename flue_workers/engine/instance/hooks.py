"""Asks user code whether something is allowed: a gate, `may_answer` or `may_set_state`."""

import logging
from typing import Any

from flue_workers.definition import Handler
from flue_workers.engine.calling import call
from flue_workers.engine.instance.live_instance import LiveInstance

log = logging.getLogger(__name__)


async def allows(hook: Handler, me: LiveInstance, *args: Any) -> bool:
    """Only True allows, so that a forgotten `return` or a failed lookup lets nobody in."""
    with me.as_current():
        verdict = await call(hook, me, *args)
    if not isinstance(verdict, bool):
        returned = "None" if verdict is None else f"a {type(verdict).__name__}"
        name = getattr(hook, "__name__", "hook")
        log.warning(
            "%s of the agent %r returned %s, which refuses. Only True allows.", name, me.agent, returned
        )
    return verdict is True
