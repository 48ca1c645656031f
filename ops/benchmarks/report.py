"""Turns the runs into Markdown tables of medians, and a chart."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ops.benchmarks.peers.catalogue import PEERS
from ops.benchmarks.systems import OURS

Run = dict[str, Any]
_TITLES = {OURS: "Flue Workers"} | {name: peer.title for name, peer in PEERS.items()}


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
MEMORY = Figure("Peak memory at 100 streams, MiB", "streams-100", lambda run: run["peak_pss_mb"])
RESTART = Figure("Next token after a kill and a restart, s", "restart", lambda run: run["next_token_s"])
FAILOVER = Figure("Next token after a kill, beside a replica, s", "failover", lambda run: run["next_token_s"])
STEPS_1 = Figure("Steps a second, one run", "steps-1", lambda run: run["steps_per_s"])
STEPS_64 = Figure("Steps a second, 64 runs", "steps-64", lambda run: run["steps_per_s"])
CHARTED = (THROUGHPUT, FIRST_TOKEN, STREAM_CPU, TOKEN_GAP)
FIGURES = (
    *CHARTED,
    STRETCH_100,
    STRETCH_200,
    TURN_10,
    TURN_300,
    TAIL_10,
    TAIL_300,
    MEMORY,
    RESTART,
    FAILOVER,
    STEPS_1,
    STEPS_64,
)


def _by_round(runs: list[Run], figure: Figure, system: str) -> dict[int, float]:
    """A run in which any submission was not `ok` gives no figure."""
    own = [run for run in runs if (run["benchmark"], run.get("system")) == (figure.benchmark, system)]
    return {run["round"]: figure.read(run) for run in own if run["ok"] == run["count"]}


def _systems(runs: list[Run]) -> dict[str, str]:
    """The title of each system that ran."""
    names: list[str] = [run["system"] for run in runs if "system" in run]
    return {name: _TITLES.get(name, name) for name in names}


def figures_table(runs: list[Run]) -> str:
    systems = _systems(runs)
    rows = {each.title: [[*_by_round(runs, each, system).values()] for system in systems] for each in FIGURES}
    spoilt = [f"Left out, not all ok: {run}" for run in runs if run.get("ok") != run.get("count")]
    return "\n".join([_table(["Median (range)", *systems.values()], rows), *spoilt])


def ratios_table(runs: list[Run]) -> str:
    """Each ratio is taken within a round, because a machine's speed drifts from one round to the next."""
    others = {system: title for system, title in _systems(runs).items() if system != OURS}

    def ratios(figure: Figure, system: str) -> list[float]:
        ours, theirs = _by_round(runs, figure, OURS), _by_round(runs, figure, system)
        return [ours[number] / theirs[number] for number in ours.keys() & theirs.keys()]

    rows = {figure.title: [ratios(figure, system) for system in others] for figure in FIGURES}
    return _table(["Flue Workers divided by", *others.values()], rows)


def _table(header: list[str], rows: dict[str, list[list[float]]]) -> str:
    body = [[title, *map(_cell, cells)] for title, cells in rows.items() if any(cells)]
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(values: list[float]) -> str:
    if not values:
        return ""
    summary = (statistics.median(values), min(values), max(values))
    places = 0 if summary[0] >= 100 else 1 if summary[0] >= 10 else 2
    return "{} ({}\N{EN DASH}{})".format(*(f"{value:,.{places}f}" for value in summary))


def draw(runs: list[Run], path: Path) -> None:
    from matplotlib.figure import Figure as Chart

    systems = _systems(runs)
    colours = ["#d9480f" if system == OURS else "#adb5bd" for system in systems]
    chart = Chart(figsize=(9, 4), layout="constrained")
    for axes, figure in zip(chart.subplots(2, 2).flat, CHARTED, strict=True):
        medians = [statistics.median(_by_round(runs, figure, system).values() or [0]) for system in systems]
        bars = axes.barh(list(systems.values()), medians, color=colours)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        better = "more" if figure.more_is_better else "less"
        axes.set_title(f"{figure.title} ({better} is better)", fontsize=10, loc="left")
        axes.invert_yaxis()
        axes.margins(x=0.14)
        axes.set_xticks([])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    chart.savefig(path, dpi=110)
