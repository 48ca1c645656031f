"""Chooses the child that runs a job."""

import random
from collections.abc import Sequence

from flue_workers.pool.asyncio_pool.child_handle import ChildHandle

LAGGING_SECONDS = 0.05
UNRESPONSIVE_SECONDS = 0.5


def least_loaded(children: Sequence[ChildHandle], slots: float) -> ChildHandle | None:
    # A loop that has only just blocked looks lightly loaded, so a prompt child beats a lagging one.
    candidates = [child for child in children if _responsive(child) and len(child.jobs) < slots]
    return min(candidates, key=lambda child: (child.lag > LAGGING_SECONDS, len(child.jobs)), default=None)


def any_responsive(children: Sequence[ChildHandle]) -> ChildHandle | None:
    """At random, so that a harmless job does not share a process with the crashing one on every try."""
    candidates = [child for child in children if _responsive(child)]
    return random.choice(candidates) if candidates else None


def _responsive(child: ChildHandle) -> bool:
    return child.ready and child.lag < UNRESPONSIVE_SECONDS
