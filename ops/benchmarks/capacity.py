"""How this project alone behaves when it is idle, full of waiting work, old, or spread over more workers."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from typing import Any

import psutil

from flue_workers.app import App
from flue_workers.engine.dispatch.drive import drive_pass
from flue_workers.engine.runtime import Runtime
from flue_workers.settings import Settings
from ops.benchmarks.load import bulk
from ops.benchmarks.load.measure import measure
from ops.benchmarks.load.resources import cpu_seconds, pss_mb
from ops.benchmarks.load.scenarios import latency
from ops.benchmarks.systems import Bench, System
from tests.support import query, until

Report = dict[str, Any]

WAITING = 2000
SETTLED = 1_000_000
SLOTS = 10
_IDLE_SECONDS = 30
_PASSES = 2000

# The columns of each table that hold an id.
_COPIES = {
    "flue_instances": ("uid", "address_key", "path"),
    "flue_submissions": ("id", "instance_uid"),
    "flue_attempts": ("submission_id",),
    "flue_batches": ("instance_uid",),
    "flue_waits": ("id", "submission_id", "instance_uid"),
}


def idle(bench: Bench) -> Iterator[Report]:
    with bench.ours() as system:
        measure(system, latency, 20)
        time.sleep(3)
        before = cpu_seconds(system.pids)
        time.sleep(_IDLE_SECONDS)
        used = {
            name: (after - before[name]) / _IDLE_SECONDS for name, after in cpu_seconds(system.pids).items()
        }
        yield {"percent_of_a_core": round(100 * sum(used.values()), 2), "cores_by_process": used}


def waiting(bench: Bench) -> Iterator[Report]:
    with bench.ours() as system:
        empty = pss_mb(system.pids)
        asyncio.run(bulk.send(system, WAITING, bulk.message("first_ms=300000 tag=waiting")))
        until(
            lambda: _running(system) == WAITING and bench.model_calls("waiting")["open"] >= WAITING,
            "them all",
            timeout=240,
        )
        by_process = pss_mb(system.pids)
        yield {
            "pss_mb": sum(by_process.values()),
            "empty_pss_mb": sum(empty.values()),
            "pss_mb_by_process": by_process,
        }


def old_ledger(bench: Bench) -> Iterator[Report]:
    """Both deployments stay up and are measured in turn, so that drift in the machine's speed hits both."""
    with bench.ours() as empty, bench.ours() as old:
        asyncio.run(bulk.complete(old, 1, "tokens=3"))
        multiply(old, SETTLED)
        for _ in range(3):
            for name, system in (("empty", empty), ("old", old)):
                report = measure(system, latency, 200)
                yield report | {"ledger": name, "drive_pass_ms": asyncio.run(idle_pass_ms(system))}


def scaling(bench: Bench) -> Iterator[Report]:
    """Replies take a second and cost little CPU, so slots are the limit."""
    for workers in (1, 2, 4):
        with bench.ours(workers, "--processes", "1", "--slots", str(SLOTS)) as system:
            asyncio.run(bulk.complete(system, SLOTS * workers, "tokens=1"))
            count = 15 * SLOTS * workers
            psutil.cpu_percent()  # Starts the interval that the next call reports on.
            asyncio.run(bulk.complete(system, count, "first_ms=1000 tokens=1"))
            busy = psutil.cpu_percent()
            newest = f"""
                SELECT admitted_at, started_at, settled_at
                FROM flue_submissions JOIN flue_attempts ON submission_id = id AND number = 1
                ORDER BY id DESC LIMIT {count}
            """
            admitted, started, settled = zip(*query(system.cluster.database_url, newest), strict=True)
            yield {
                "workers": workers,
                "settled_per_s": round(count / (max(settled) - min(admitted)), 2),
                "attempt_ms": round(1000 * (statistics.mean(settled) - statistics.mean(started))),
                "machine_busy_percent": busy,
            }


def _running(system: System) -> int:
    return int(bulk.value(system, "SELECT count(*) FROM flue_attempts WHERE ended_at IS NULL"))


def multiply(system: System, count: int) -> None:
    """Copy the rows of the ledger's one conversation until there are that many, each with its own ids."""
    database_url = system.cluster.database_url
    for table, unique in _COPIES.items():
        listing = f"SELECT column_name FROM information_schema.columns WHERE table_name = '{table}'"
        # Notes would add gigabytes to write, and nothing to any index.
        columns = [row[0] for row in query(database_url, listing) if row[0] != "notes"]
        values = [f"{name} || '-' || copy" if name in unique else f'"{name}"' for name in columns]
        names = ", ".join(f'"{name}"' for name in columns)
        copies = f"SELECT {', '.join(values)} FROM generate_series(2, {count}) copy, {table}"
        query(database_url, f"INSERT INTO {table} ({names}) {copies}")
    for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
        query(database_url, statement)


async def idle_pass_ms(system: System) -> float:
    runtime = Runtime(
        App(), Settings(database_url=system.cluster.database_url, redis_url=system.cluster.redis_url)
    )
    times = []
    for _ in range(_PASSES):
        began = time.perf_counter()
        await drive_pass(runtime)
        times.append(time.perf_counter() - began)
    await runtime.close()
    return round(1000 * statistics.median(times), 3)


BENCHMARKS = {"idle": idle, "waiting": waiting, "old-ledger": old_ledger, "scaling": scaling}
