"""Turns the runs into Markdown tables of medians, and a chart."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ops.benchmarks.side_by_side import SYSTEMS

Run = dict[str, Any]
OURS = SYSTEMS[0]
NAMES = {OURS: "Flue Workers", "flue": "Flue", "dbos": "DBOS"}


class Figure(NamedTuple):
    title: str
    benchmark: str
    read: Callable[[Run], float]
    more_is_better: bool = False


THROUGHPUT = Figure("Settled a second", "throughput", lambda run: run["settled_per_s"], more_is_better=True)
FIRST_TOKEN = Figure("First token p50, ms", "latency", lambda run: run["first_token_ms"]["p50"])
STREAM_CPU = Figure(
    "CPU for each of 100 streams, ms", "streams-100", lambda run: 1000 * run["cpu_s_per_submission"]
)
TOKEN_GAP = Figure("Token gap p99 at 100 streams, ms", "streams-100", lambda run: run["token_gap_ms"]["p99"])
STRETCH_100 = Figure("Stretch p50 at 100 streams, ms", "streams-100", lambda run: run["stretch_ms"]["p50"])
STRETCH_200 = Figure("Stretch p50 at 200 streams, ms", "streams-200", lambda run: run["stretch_ms"]["p50"])
TURN_10 = Figure("Turn 10, ms", "long", lambda run: run["marks"][0]["settled_ms"])
TURN_300 = Figure("Turn 300, ms", "long", lambda run: run["marks"][-1]["settled_ms"])
TAIL_10 = Figure("Tail read at turn 10, ms", "long", lambda run: run["marks"][0]["tail_ms"])
TAIL_300 = Figure("Tail read at turn 300, ms", "long", lambda run: run["marks"][-1]["tail_ms"])
CHARTED = (THROUGHPUT, FIRST_TOKEN, STREAM_CPU, TOKEN_GAP)
FIGURES = (*CHARTED, STRETCH_100, STRETCH_200, TURN_10, TURN_300, TAIL_10, TAIL_300)


class Target(NamedTuple):
    """A bound on our `figure` divided by `system`'s `against`, both from one round."""

    title: str
    figure: Figure
    system: str
    against: Figure
    bound: float

    def is_met_by(self, ratio: float) -> bool:
        return ratio >= self.bound if self.figure.more_is_better else ratio <= self.bound


TARGETS = (
    Target("Throughput against Flue", THROUGHPUT, "flue", THROUGHPUT, 1.5),
    Target("Throughput against DBOS", THROUGHPUT, "dbos", THROUGHPUT, 4),
    Target("First token against Flue", FIRST_TOKEN, "flue", FIRST_TOKEN, 1.25),
    Target("First token against DBOS", FIRST_TOKEN, "dbos", FIRST_TOKEN, 0.5),
    Target("CPU for each stream against Flue", STREAM_CPU, "flue", STREAM_CPU, 0.5),
    Target("Token gap against Flue", TOKEN_GAP, "flue", TOKEN_GAP, 0.25),
    Target("Stretch at 200 streams against Flue's at 100", STRETCH_200, "flue", STRETCH_100, 1),
    Target("Turn 300 against turn 10", TURN_300, OURS, TURN_10, 1.5),
)


def _by_round(runs: list[Run], figure: Figure, system: str) -> dict[int, float]:
    """A run in which any submission was not `ok` gives no figure."""
    own = [run for run in runs if (run["benchmark"], run.get("system")) == (figure.benchmark, system)]
    return {run["round"]: figure.read(run) for run in own if run["ok"] == run["count"]}


def figures_table(runs: list[Run]) -> str:
    lines = [f"| Median (range) | {' | '.join(NAMES.values())} |", "|---" * (1 + len(NAMES)) + "|"]
    for figure in FIGURES:
        cells = [_cell([*_by_round(runs, figure, system).values()]) for system in SYSTEMS]
        if any(cells):
            lines.append(f"| {figure.title} | {' | '.join(cells)} |")
    spoilt = [run for run in runs if run.get("ok") != run.get("count")]
    return "\n".join(lines + [f"Left out, not all ok: {run}" for run in spoilt])


def targets_table(runs: list[Run]) -> str:
    lines = ["| Ratio in one round | Median (range) | Target | Met | In rounds |", "|---" * 5 + "|"]
    for target in TARGETS:
        ours, theirs = _by_round(runs, target.figure, OURS), _by_round(runs, target.against, target.system)
        if ratios := [ours[number] / theirs[number] for number in ours.keys() & theirs.keys()]:
            bound = f"at {'least' if target.figure.more_is_better else 'most'} {target.bound}"
            verdict = "Yes" if target.is_met_by(statistics.median(ratios)) else "No"
            rounds = f"{sum(map(target.is_met_by, ratios))} of {len(ratios)}"
            lines.append(f"| {target.title} | {_cell(ratios)} | {bound} | {verdict} | {rounds} |")
    return "\n".join(lines)


def _cell(values: list[float]) -> str:
    if not values:
        return ""
    summary = (statistics.median(values), min(values), max(values))
    places = 0 if summary[0] >= 10 else 1 if summary[0] >= 2 else 2
    return "{} ({}\N{EN DASH}{})".format(*(f"{value:,.{places}f}" for value in summary))


def draw(runs: list[Run], path: Path) -> None:
    from matplotlib.figure import Figure as Chart

    chart = Chart(figsize=(9, 4), layout="constrained")
    for axes, figure in zip(chart.subplots(2, 2).flat, CHARTED, strict=True):
        medians = [statistics.median(_by_round(runs, figure, system).values() or [0]) for system in SYSTEMS]
        bars = axes.barh(list(NAMES.values()), medians, color=["#d9480f", "#adb5bd", "#adb5bd"])
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        better = "more" if figure.more_is_better else "less"
        axes.set_title(f"{figure.title} ({better} is better)", fontsize=10, loc="left")
        axes.invert_yaxis()
        axes.margins(x=0.14)
        axes.set_xticks([])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    chart.savefig(path, dpi=110)
