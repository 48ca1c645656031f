"""What Pydantic AI and the provider's SDK cost by themselves: the floor under this project's figures."""

import asyncio
import os
import statistics
import time
from collections.abc import AsyncIterable, Iterator
from typing import Any

import uvloop
from pydantic_ai.messages import ModelMessage

from flue_workers.engine.agent.preloading import silence_pydantic_ai
from flue_workers.garbage import collect_less_often
from ops.benchmarks.load.scenarios import TOOL_ROUND
from ops.benchmarks.systems import Bench

_RUNS = 160
_IN_STEP = 16
_TURNS = 300


def library(bench: Bench) -> Iterator[dict[str, Any]]:
    os.environ["MODEL_URL"] = bench.model_url
    silence_pydantic_ai()
    collect_less_often()
    yield uvloop.run(_measure())


async def _measure() -> dict[str, Any]:
    from examples.probe import probe

    async def ask(prompt: str, history: list[ModelMessage] | None = None) -> list[ModelMessage]:
        return (await probe.run(prompt, message_history=history, event_stream_handler=_drain)).all_messages()

    async def cpu_ms_each(at_once: int) -> float:
        began = time.process_time()
        for _ in range(_RUNS // at_once):
            await asyncio.gather(*(ask(f"{TOOL_ROUND} tokens=20") for _ in range(at_once)))
        return round(1000 * (time.process_time() - began) / _RUNS, 1)

    async with probe:
        await cpu_ms_each(_IN_STEP)
        report = {"cpu_ms_alone": await cpu_ms_each(1), "cpu_ms_in_step": await cpu_ms_each(_IN_STEP)}
        history, turns = None, []
        for _ in range(_TURNS):
            began = time.perf_counter()
            history = await ask("tokens=3", history)
            turns.append(1000 * (time.perf_counter() - began))
    # As the load driver does: the median of the nine turns that end at each mark.
    return report | {f"turn_{at}_ms": round(statistics.median(turns[at - 9 : at]), 1) for at in (10, _TURNS)}


async def _drain(_: object, events: AsyncIterable[object]) -> None:
    async for _event in events:
        pass
