"""Runs one scenario on a running system, and reports its figures, its correctness and its cost."""

import asyncio
import time
from collections import Counter
from typing import get_args

from ops.benchmarks.load.client import Client, http_session
from ops.benchmarks.load.resources import cpu_seconds, machine_cpu_seconds, pss_mb
from ops.benchmarks.load.scenarios import TOOL_ROUND, Scenario
from ops.benchmarks.load.turn import Json, Turn, Verdict
from ops.benchmarks.systems import System

_TIME_LIMIT = 120


def measure(system: System, scenario: Scenario, count: int) -> Json:
    return asyncio.run(_measure(system, scenario, count))


async def _measure(system: System, scenario: Scenario, count: int) -> Json:
    memory: list[int] = []

    async def sample_memory() -> None:
        while True:
            await asyncio.sleep(1)
            memory.append(sum((await asyncio.to_thread(pss_mb, system.pids)).values()))

    async with http_session() as http:
        await Client(http, [system.url], _TIME_LIMIT).submit_many(8, 4, 3, TOOL_ROUND)  # Warm up.
        client, sampler = Client(http, [system.url], _TIME_LIMIT), asyncio.create_task(sample_memory())
        before, machine, driver = cpu_seconds(system.pids), machine_cpu_seconds(), time.process_time()
        began = time.perf_counter()
        figures = await scenario(client, count)
        wall = time.perf_counter() - began
        sampler.cancel()
    machine, driver = machine_cpu_seconds() - machine, time.process_time() - driver
    used = {name: after - before[name] for name, after in cpu_seconds(system.pids).items()}
    sent = len(client.turns) or 1
    return {
        "wall_s": round(wall, 2),
        **_verdicts(client.turns, count),
        **figures,
        "cpu_s_per_submission": round(sum(used.values()) / sent, 4),
        "cpu_s_by_process": {name: round(seconds / sent, 4) for name, seconds in used.items()},
        "peak_pss_mb": max([*memory, sum(pss_mb(system.pids).values())]),
        "driver_cores": round(driver / wall, 2),
        # What the rest of the machine used meanwhile, the model included: a gauge of noise.
        "other_cores": round((machine - driver - sum(used.values())) / wall, 2),
    }


def _verdicts(turns: list[Turn], count: int) -> Json:
    counts = Counter(turn.verdict for turn in turns)
    report: Json = {"count": count, **{verdict: counts[verdict] for verdict in get_args(Verdict)}}
    report["unsent"] = count - len(turns)
    if bad := next((turn for turn in turns if turn.verdict != "ok"), None):
        report["first_bad"] = {"outcome": bad.outcome, "words": len(bad.words), "error": bad.error[:200]}
    return report
