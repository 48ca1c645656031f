"""The CPU time and memory of process trees, which are given as a name for each root's pid."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import psutil


def cpu_seconds(roots: Mapping[str, int]) -> dict[str, float]:
    """Includes children that have ended."""
    return _totals(roots, lambda process: sum(process.cpu_times()[:4]))


def pss_mb(roots: Mapping[str, int]) -> dict[str, int]:
    """Proportional set size, which counts a page that processes share only once."""
    totals = _totals(roots, lambda process: process.memory_full_info().pss)
    return {name: round(total / 2**20) for name, total in totals.items()}


def machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq + times.steal


def _totals(roots: Mapping[str, int], read: Callable[[psutil.Process], float]) -> dict[str, float]:
    totals = dict.fromkeys(roots, 0.0)
    for name, pid in roots.items():
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                totals[name] += read(process)
    return totals
