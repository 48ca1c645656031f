"""Chooses the child that runs a job."""

import random
from collections.abc import Sequence

from flue_workers.pool.asyncio_pool.child import Child

LAGGING_SECONDS = 0.05
UNRESPONSIVE_SECONDS = 0.5


def least_loaded(children: Sequence[Child], slots: float) -> Child | None:
    # A loop that has only just blocked looks lightly loaded, so a prompt child beats a lagging one.
    candidates = [child for child in children if _responsive(child) and len(child.jobs) < slots]
    return min(candidates, key=lambda child: (child.lag > LAGGING_SECONDS, len(child.jobs)), default=None)


def any_responsive(children: Sequence[Child]) -> Child | None:
    """At random, so that an innocent suspect does not meet the same culprit on every try."""
    candidates = [child for child in children if _responsive(child)]
    return random.choice(candidates) if candidates else None


def _responsive(child: Child) -> bool:
    return child.ready and child.lag < UNRESPONSIVE_SECONDS
