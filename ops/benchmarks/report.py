"""Turns the runs into a Markdown table of medians, and a chart."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ops.benchmarks.side_by_side import SYSTEMS

Run = dict[str, Any]
NAMES = {"flue-workers": "Flue Workers", "flue": "Flue", "dbos": "DBOS"}

FIGURES: dict[str, tuple[str, Callable[[Run], float]]] = {
    "Settled a second": ("throughput", lambda run: run["settled_per_s"]),
    "First token p50, ms": ("latency", lambda run: run["first_token_ms"]["p50"]),
    "CPU for each of 100 streams, ms": ("streams-100", lambda run: 1000 * run["cpu_s_per_submission"]),
    "Token gap p99 at 100 streams, ms": ("streams-100", lambda run: run["token_gap_ms"]["p99"]),
    "Stretch p50 at 100 streams, ms": ("streams-100", lambda run: run["stretch_ms"]["p50"]),
    "Stretch p50 at 200 streams, ms": ("streams-200", lambda run: run["stretch_ms"]["p50"]),
    "Turn 300 against turn 10": (
        "long",
        lambda run: run["marks"][-1]["settled_ms"] / run["marks"][0]["settled_ms"],
    ),
    "Turn 300, ms": ("long", lambda run: run["marks"][-1]["settled_ms"]),
    "Tail read at turn 10, ms": ("long", lambda run: run["marks"][0]["tail_ms"]),
    "Tail read at turn 300, ms": ("long", lambda run: run["marks"][-1]["tail_ms"]),
}
_CHARTED = 4


def _values(runs: list[Run], figure: str, system: str) -> list[float]:
    """A run in which any submission was not `ok` gives no figure."""
    benchmark, read = FIGURES[figure]
    own = [run for run in runs if (run["benchmark"], run.get("system")) == (benchmark, system)]
    return [read(run) for run in own if run["ok"] == run["count"]]


def table(runs: list[Run]) -> str:
    lines = [f"| Median (range) | {' | '.join(NAMES.values())} |", "|---" * (1 + len(NAMES)) + "|"]
    for figure in FIGURES:
        cells = [_cell(_values(runs, figure, system)) for system in SYSTEMS]
        if any(cells):
            lines.append(f"| {figure} | {' | '.join(cells)} |")
    spoilt = [run for run in runs if run.get("ok") != run.get("count")]
    return "\n".join(lines + [f"Left out, not all ok: {run}" for run in spoilt])


def _cell(values: list[float]) -> str:
    shown = (
        [
            f"{value:.0f}" if value >= 100 else f"{value:.3g}"
            for value in (statistics.median(values), min(values), max(values))
        ]
        if values
        else []
    )
    return "{} ({} to {})".format(*shown) if shown else ""


def draw(runs: list[Run], path: Path) -> None:
    from matplotlib.figure import Figure

    chart = Figure(figsize=(9, 4), layout="constrained")
    for axes, figure in zip(chart.subplots(2, 2).flat, list(FIGURES)[:_CHARTED], strict=True):
        medians = [statistics.median(_values(runs, figure, system) or [0]) for system in SYSTEMS]
        bars = axes.barh(list(NAMES.values()), medians, color=["#d9480f", "#adb5bd", "#adb5bd"])
        axes.bar_label(bars, fmt="%.0f", padding=3)
        axes.set_title(
            f"{figure} ({'more' if figure.startswith('Settled') else 'less'} is better)",
            fontsize=10,
            loc="left",
        )
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.set_xticks([])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    chart.savefig(path, dpi=110)
