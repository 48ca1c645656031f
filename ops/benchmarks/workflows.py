"""What steps, children and sleeping runs cost."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from itertools import pairwise

from ops.benchmarks.capacity import idle_pass_ms, multiply
from ops.benchmarks.load import bulk
from ops.benchmarks.load.client import http_session
from ops.benchmarks.load.turn import Json
from ops.benchmarks.systems import FULL_APP, Bench, System
from tests.support import query

CHILDREN = 5000
CHAIN = 500
SLEEPERS = 100_000


def steps(runs: int, each: int, system: System) -> Json:
    """That many runs at once. Each step returns a number, which is stored before the next begins."""
    asyncio.run(_run(system, "steps", 20, runs))
    began = time.perf_counter()
    right = asyncio.run(_run(system, "steps", each, runs))
    return {"count": runs, "ok": right, "steps_per_s": round(runs * each / (time.perf_counter() - began))}


def map_children(bench: Bench) -> Iterator[Json]:
    """A `map`, and the same replies as plain messages. Each is timed by the ledger."""
    for way in ("messages", "map"):
        with bench.ours(app=FULL_APP) as system:
            if way == "map":
                _run_one(system, "map", CHILDREN)
            else:
                asyncio.run(bulk.complete(system, CHILDREN, "tokens=3"))
            seconds = bulk.value(system, "SELECT max(settled_at) - min(admitted_at) FROM flue_submissions")
            yield {"way": way, "seconds": round(seconds, 1)} | _first_and_last_tenth(system)


def chain(bench: Bench) -> Iterator[Json]:
    with bench.ours(app=FULL_APP) as system:
        _run_one(system, "chain", CHAIN)
        yield _first_and_last_tenth(system)


def sleepers(bench: Bench) -> Iterator[Json]:
    """Both deployments stay up and are measured in turn, so that drift in the machine's speed hits both."""
    with bench.ours(app=FULL_APP) as empty, bench.ours(app=FULL_APP) as full:
        asyncio.run(bulk.send(full, 1, {"input": 86_400}, "sleeper"))
        asyncio.run(bulk.until_none(full, "status <> 'waiting'"))
        multiply(full, SLEEPERS)
        for _ in range(3):
            for count, system in ((0, empty), (SLEEPERS, full)):
                yield {"sleeping": count, "drive_pass_ms": asyncio.run(idle_pass_ms(system))}


async def _run(system: System, workflow: str, size: int, runs: int = 1) -> int:
    """How many of the runs were right. Each of these workflows returns its size."""
    async with http_session() as http:
        outputs = await asyncio.gather(
            *(bulk.run_workflow(http, system, workflow, size) for _ in range(runs))
        )
    return outputs.count(size)


def _run_one(system: System, workflow: str, size: int) -> None:
    if not asyncio.run(_run(system, workflow, size)):
        raise SystemExit(f"The workflow {workflow} gave a wrong output.")


def _first_and_last_tenth(system: System) -> Json:
    """The time from one reply to the next, which shows whether finished children slow the later ones."""
    sql = "SELECT settled_at FROM flue_submissions WHERE agent = 'probe' ORDER BY 1"
    gaps = [1000 * (b - a) for (a,), (b,) in pairwise(query(system.cluster.database_url, sql))]
    tenth = len(gaps) // 10
    return {
        "first_tenth_ms": round(statistics.mean(gaps[:tenth]), 1),
        "last_tenth_ms": round(statistics.mean(gaps[-tenth:]), 1),
    }


BENCHMARKS = {"map": map_children, "chain": chain, "sleepers": sleepers}
