"""Three agents on this project, and the same three under Pydantic AI alone: the floor under its figures."""

import asyncio
import importlib
import os
import statistics
import time
from collections.abc import AsyncIterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import uvloop
from pydantic_ai.messages import ModelMessage

from flue_workers.engine.agent.preloading import silence_pydantic_ai
from flue_workers.garbage import collect_less_often
from ops.benchmarks.load import scenarios
from ops.benchmarks.load.measure import measure
from ops.benchmarks.load.turn import Json
from ops.benchmarks.systems import PROBE_APP, Bench

_APPS = {"stock": PROBE_APP, "aiohttp": "ops/benchmarks/aiohttp_app.py", "rich": "ops/benchmarks/rich_app.py"}
_SUBMISSIONS, _AT_ONCE = 640, 64
_STREAMS = 100
_TURNS = 300


def library(bench: Bench) -> Iterator[Json]:
    for agent, app in _APPS.items():
        with bench.ours(app=app) as system:
            short = measure(system, scenarios.throughput, _SUBMISSIONS)
            streams = measure(system, scenarios.streams, _STREAMS)
        # In a process of its own, since instrumentation is global.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            alone = process.submit(_alone, app, bench.model_url).result()
        yield {
            "agent": agent,
            "count": short["count"] + streams["count"],
            "ok": short["ok"] + streams["ok"],
            "settled_per_s": short["settled_per_s"],
            "submission_cpu_ms": round(1000 * short["cpu_s_per_submission"], 1),
            "stream_cpu_ms": round(1000 * streams["cpu_s_per_submission"], 1),
            "alone": alone,
        }


def _alone(app: str, model_url: str) -> Json:
    os.environ["MODEL_URL"] = model_url
    silence_pydantic_ai()
    collect_less_often()
    return uvloop.run(_measure_alone(app))


async def _measure_alone(app: str) -> Json:
    module = importlib.import_module(app.removesuffix(".py").replace("/", "."))
    probe = module.probe

    async def ask(prompt: str, history: list[ModelMessage] | None = None) -> list[ModelMessage]:
        result = await probe.run(prompt, message_history=history, event_stream_handler=_drain)
        return list(result.all_messages())

    async def cpu_ms_each(prompt: str, count: int, at_once: int) -> float:
        began = time.process_time()
        for _ in range(count // at_once):
            await asyncio.gather(*(ask(prompt) for _ in range(at_once)))
        return round(1000 * (time.process_time() - began) / count, 1)

    short = f"{scenarios.TOOL_ROUND} tokens=20"
    slow = f"pace_ms={scenarios.STREAM_PACE_MS} tokens={scenarios.STREAM_WORDS}"
    async with module.provider.client, probe:
        await cpu_ms_each(short, _AT_ONCE, _AT_ONCE)
        report = {
            "submission_cpu_ms": await cpu_ms_each(short, _SUBMISSIONS // 2, _AT_ONCE),
            "stream_cpu_ms": await cpu_ms_each(slow, _STREAMS, _STREAMS),
        }
        history, turns = None, []
        for _ in range(_TURNS if app == PROBE_APP else 0):
            began = time.perf_counter()
            history = await ask("tokens=3", history)
            turns.append(1000 * (time.perf_counter() - began))
    # As the load driver does: the median of the nine turns that end at each mark.
    marks = (10, _TURNS) if turns else ()
    return report | {f"turn_{at}_ms": round(statistics.median(turns[at - 9 : at]), 1) for at in marks}


async def _drain(_: object, events: AsyncIterable[object]) -> None:
    async for _event in events:
        pass
