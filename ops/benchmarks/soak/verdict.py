"""Whether a soak's figures have levelled off.

The first third of the run warms caches up. The last third is compared with the middle one.
"""

import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

Window = dict[str, Any]


class Rule(NamedTuple):
    """A figure may rise by `share` of itself, plus `amount`."""

    summarise: Callable[[Iterable[float]], float]
    share: float
    amount: float


#: Dead rows rise until a vacuum and then fall, so their peaks are compared, and may differ by one such rise.
RULES = {
    "first_token_ms": Rule(statistics.median, 0.25, 5),
    "read_ms": Rule(statistics.median, 0.25, 5),
    "pss_mb": Rule(statistics.median, 0.03, 5),
    "dead_rows": Rule(max, 0, 15_000),
    "queue_index_mb": Rule(max, 0, 1),
    "unsettled": Rule(statistics.median, 0.1, 20),
    "redis_keys": Rule(statistics.median, 0.1, 20),
}
#: PostgreSQL has a process for each connection and vacuum, and those come and go.
_RULES_OF_PARTS = {"pss_mb postgresql": Rule(statistics.median, 0.15, 5)}


def still_rising(windows: Sequence[Window]) -> list[str]:
    """Describes each figure that rose by more than its rule allows."""
    third, rising = len(windows) // 3, []
    for name in RULES:
        series = [_parts(name, window[name]) for window in windows]
        for part in sorted({part for each in series for part in each}):
            rule = _RULES_OF_PARTS.get(part, RULES[name])
            values = [each.get(part) or 0 for each in series]
            before, after = rule.summarise(values[-2 * third : -third]), rule.summarise(values[-third:])
            if after > before * (1 + rule.share) + rule.amount:
                rising.append(f"{part} rose from {before:g} to {after:g}")
    return rising


def _parts(name: str, figure: Any) -> dict[str, float]:
    is_split = isinstance(figure, dict)
    return {f"{name} {part}": value for part, value in figure.items()} if is_split else {name: figure}
