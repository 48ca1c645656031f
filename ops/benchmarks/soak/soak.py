"""The soak: steady mixed load, reported window by window, and then a verdict."""

import asyncio
import time
from collections.abc import Iterator

from ops.benchmarks.load.resources import cpu_seconds
from ops.benchmarks.load.scenarios import spread
from ops.benchmarks.load.turn import Json
from ops.benchmarks.soak import gauges
from ops.benchmarks.soak.deployment import Deployment
from ops.benchmarks.soak.traffic import Tally, Traffic
from ops.benchmarks.soak.verdict import still_rising

#: A multiple of three, which is how the verdict divides them.
WINDOWS = 30
_WEBHOOK_PATIENCE = 60


def soak(deployment: Deployment, minutes: float, rate: float) -> Iterator[Json]:
    traffic, windows = Traffic(deployment), []
    with asyncio.Runner() as runner:
        load = runner.get_loop().create_task(traffic.run(rate, minutes * 60))
        began = time.perf_counter()
        for number in range(1, WINDOWS + 1):
            ends_at = began + minutes * 60 * number / WINDOWS
            window = runner.run(_window(traffic, ends_at, load if number == WINDOWS else None))
            windows.append({"minute": round(minutes * number / WINDOWS, 1)} | window)
            yield windows[-1]
    give_up_at = time.monotonic() + _WEBHOOK_PATIENCE
    while (unheard := traffic.settled - deployment.webhook_delays.keys()) and time.monotonic() < give_up_at:
        time.sleep(1)
    faults = still_rising(windows)
    if wrong := sum(window["count"] - window["ok"] for window in windows):
        faults.append(f"{wrong} visits went wrong")
    if unheard:
        faults.append(f"{len(unheard)} webhooks did not arrive")
    yield {"verdict": "failed" if faults else "level", "faults": faults}


async def _window(traffic: Traffic, ends_at: float, last_visits: asyncio.Task[None] | None) -> Json:
    """The last window also waits for the visits that are still under way."""
    system, began = traffic.deployment.system, time.perf_counter()
    before = await asyncio.to_thread(cpu_seconds, system.pids)
    await asyncio.sleep(ends_at - time.perf_counter())
    used = {name: after - before[name] for name, after in cpu_seconds(system.pids).items()}
    cores = {name: round(seconds / (time.perf_counter() - began), 2) for name, seconds in used.items()}
    held = await asyncio.to_thread(lambda: gauges.levels(system) | gauges.sizes(system))
    if last_visits:
        await last_visits
    tally, traffic.tally = traffic.tally, Tally()
    return {
        "count": tally.visits.total(),
        "ok": tally.visits.total() - len(tally.errors),
        **({"first_bad": tally.errors[0]} if tally.errors else {}),
        "first_token_ms": spread(tally.first_tokens),
        "read_ms": spread(tally.reads),
        "cores": cores,
        **held,
    }
