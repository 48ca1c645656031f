"""Chooses the child that runs a job."""

import random
from collections.abc import Sequence

from flue_workers.pool.asyncio_pool.child_handle import ChildHandle
from flue_workers.pool.asyncio_pool.turnstile import GROUP_SIZE

LAGGING_SECONDS = 0.05
UNRESPONSIVE_SECONDS = 0.5
#: How many more jobs than the others a child may have, and still be preferred for a key that it has run.
AFFINITY_MARGIN = 8


def least_loaded(
    children: Sequence[ChildHandle], slots: float, key: str | None = None, *, is_express: bool = False
) -> ChildHandle | None:
    """A child is sent one group of jobs at a time. The rest wait for whichever child can start them first."""

    def load(child: ChildHandle) -> tuple[bool, int]:
        # A loop that has only just blocked looks lightly loaded, so a prompt child beats a lagging one.
        return child.lag > LAGGING_SECONDS, len(child.jobs) - AFFINITY_MARGIN * (key in child.recent_keys)

    candidates = [
        child
        for child in children
        if _responsive(child)
        and len(child.jobs) < slots
        and (is_express or len(child.unstarted) < GROUP_SIZE)
    ]
    return min(candidates, key=load, default=None)


def any_responsive(children: Sequence[ChildHandle]) -> ChildHandle | None:
    """At random, so that a harmless job does not share a process with the crashing one on every try."""
    candidates = [child for child in children if _responsive(child)]
    return random.choice(candidates) if candidates else None


def _responsive(child: ChildHandle) -> bool:
    return child.ready and child.lag < UNRESPONSIVE_SECONDS
