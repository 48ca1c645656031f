"""How long a tenant waits for its first token while another tenant fills the cluster."""

import asyncio
import json
import time
from collections.abc import Iterator

from ops.benchmarks.load import bulk
from ops.benchmarks.load.client import Client, http_session
from ops.benchmarks.load.scenarios import spread
from ops.benchmarks.load.turn import Json
from ops.benchmarks.systems import FULL_APP, Bench, System
from tests.support import query

BURST = 3000
FAN_OUT = 32
CALLBACKS, CALLBACK_SECONDS = 4500, 40
SCHEDULES = 2000
#: The time that is allowed for setting each schedule, before they all fall due.
_SETTING_SECONDS = 0.012


def burst(bench: Bench) -> Iterator[Json]:
    async def measure(system: System) -> Json:
        await bulk.complete(system, 64, "tokens=3")
        began = time.perf_counter()
        flood = asyncio.create_task(bulk.complete(system, BURST, "tokens=3", "busy"))
        figures = await _other_tenant(system, flood)
        return figures | {"burst_s": round(time.perf_counter() - began, 1)}

    with bench.ours(app=FULL_APP) as system:
        yield asyncio.run(measure(system))


def delegation(bench: Bench) -> Iterator[Json]:
    """A model delegates to 32 children, which each delegate to 32. The same number of messages compares."""
    size = 1 + FAN_OUT + FAN_OUT**2
    tree = _delegating("manager", _delegating("helper", "tokens=3"))
    loads = {
        "messages": (size, "tokens=3", "probe"),
        "delegation": (1, tree, "director"),
        "delegation with a budget": (1, tree, "thrifty-director"),
    }

    async def measure(system: System, count: int, text: str, agent: str) -> Json:
        await bulk.complete(system, 64, "tokens=3")
        flood = asyncio.create_task(bulk.complete(system, count, text, "busy", agent))
        return await _other_tenant(system, flood)

    for way, load in loads.items():
        with bench.ours(app=FULL_APP) as system:
            figures = asyncio.run(measure(system, *load))
            of_busy = "FROM flue_submissions WHERE tenant = 'busy'"
            if bulk.value(system, f"SELECT count(*) {of_busy}") != size:
                raise SystemExit(f"The {way} did not make {size} submissions.")
            seconds = bulk.value(system, f"SELECT max(settled_at) - min(admitted_at) {of_busy}")
            yield {"way": way, "seconds": round(seconds, 1)} | figures


def _delegating(agent: str, task: str) -> str:
    # A space would end the script's directive.
    arguments = json.dumps({"agent": agent, "task": task}, separators=(",", ":")).replace(" ", r"\u0020")
    return f"tool=delegate:{arguments} " * FAN_OUT


def callbacks(bench: Bench) -> Iterator[Json]:
    async def measure(system: System) -> Json:
        await bulk.complete(system, 8, "tokens=3")
        await _schedule(system, CALLBACKS, CALLBACK_SECONDS)
        figures = await _other_tenant(system, asyncio.create_task(asyncio.sleep(CALLBACK_SECONDS / 2)))
        running = bulk.value(system, "SELECT count(*) FROM flue_submissions WHERE status = 'running'")
        return figures | {"slots_in_use": running}

    with bench.ours(app=FULL_APP) as system:
        yield asyncio.run(measure(system))


def schedules(bench: Bench) -> Iterator[Json]:
    """How late callbacks start when all fall due together."""
    started = """
        SELECT started_at FROM flue_attempts JOIN flue_submissions ON id = submission_id
        WHERE kind = 'callback'
    """

    async def fire(system: System) -> float:
        due_at = await _schedule(system, SCHEDULES, 0)
        while await asyncio.to_thread(bulk.value, system, "SELECT count(*) FROM flue_schedules"):
            await asyncio.sleep(1)
        return due_at

    with bench.ours(app=FULL_APP) as system:
        due_at = asyncio.run(fire(system))
        rows = query(system.cluster.database_url, started)
        yield {"fired": len(rows), "late_ms": spread(at - due_at for (at,) in rows)}


async def _schedule(system: System, count: int, seconds: float) -> float:
    """Set that many callbacks for one moment, and return when it comes."""
    due_at = time.time() + count * _SETTING_SECONDS
    async with http_session() as http:
        made = await bulk.run_workflow(http, system, "schedules", [count, due_at, seconds])
    if made != count or time.time() > due_at:
        raise SystemExit("The schedules were not all set before they fell due.")
    await asyncio.sleep(due_at - time.time())
    return due_at


async def _other_tenant(system: System, load: asyncio.Task[None]) -> Json:
    """Send a message every half second for as long as the load lasts."""
    async with http_session() as http, asyncio.TaskGroup() as group:
        http.headers["Tenant"] = "other"
        client = Client(http, [system.url], 600)
        while not load.done():
            group.create_task(client.submit(3))
            await asyncio.wait([load], timeout=0.5)
    await load
    right = [turn for turn in client.turns if turn.verdict == "ok"]
    first_tokens = spread(turn.arrivals[0] for turn in right)
    return {"count": len(client.turns), "ok": len(right), "first_token_ms": first_tokens}


BENCHMARKS = {"burst": burst, "delegation": delegation, "callbacks": callbacks, "schedules": schedules}
