"""Agents whose tools go wrong on request. Files in the working directory steer them.

Each tool appends what it does to `effects`. A file `crash-at` kills the process at the point it names.
"""

import asyncio
import ctypes
import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, current
from flue_workers.engine import crash_points

FOREVER = 600
RERUN = {"on_interrupt": "rerun"}
IS_NEXT_RELEASE = "NEXT_RELEASE" in os.environ

if Path(os.environ.get("FAILS_TO_IMPORT_IF", "no-such-file")).exists():
    raise ImportError("This release is broken.")

if skew := float(os.environ.get("CLOCK_SKEW", 0)):
    true_time_ns = time.time_ns
    time.time_ns = lambda: true_time_ns() + round(skew * 1e9)
    time.time = lambda: time.time_ns() / 1e9


def record(event, **fields):
    entry = {"event": event, "name": current().name, "pid": os.getpid(), **fields}
    with Path("effects").open("a") as effects:
        effects.write(json.dumps(entry) + "\n")


async def opened(gate):
    while not Path(f"open-{current().name}-{gate}").exists():
        await asyncio.sleep(0.02)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def crash_if_asked(point):
    with suppress(FileNotFoundError):
        if Path("crash-at").read_text() == point:
            Path("crash-at").unlink()
            die()


crash_points.listeners.append(crash_if_asked)
provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused")
loop = Agent(OpenAIChatModel("scripted", provider=provider))


@loop.output_validator
async def linger(ctx, output: str) -> str:
    if output.endswith("linger") and not ctx.partial_output:
        await opened("output")
    return output


@loop.tool_plain
async def charge(gate: str = "") -> str:
    record("charge", gate=gate)
    if gate:
        await opened(gate)
    return "charged"


@loop.tool_plain(metadata=RERUN)
async def look_up(gate: str) -> str:
    record("look_up")
    await opened(gate)
    return "found"


@loop.tool_plain(metadata=RERUN)
async def check_out() -> list[str]:
    def perform(key):
        record("step", key=key)
        return key

    return [await current().step(name, perform) for name in ("reserve", "pay")]


@loop.tool_plain(metadata=RERUN)
async def crash() -> None:
    record("crash")
    die()


@loop.tool_plain
async def swallow_cancellation() -> str:
    record("stuck")
    while True:
        with suppress(asyncio.CancelledError):
            await opened("deaf")
            try:
                await current().spawn("child", "late")
            finally:
                record("woke")
            return "late"


@loop.tool_plain(sequential=True)
async def shrug_off_cancellation() -> str:
    record("stuck")
    with suppress(asyncio.CancelledError):
        await asyncio.sleep(FOREVER)
    return "late"


@loop.tool_plain
def sleep_in_a_thread() -> None:
    record("stuck")
    time.sleep(FOREVER)


@loop.tool_plain
async def block_the_loop() -> None:
    record("stuck")
    time.sleep(FOREVER)


@loop.tool_plain
def hold_the_gil() -> None:
    record("stuck")
    ctypes.PyDLL(None).sleep(FOREVER)  # To the interpreter, the same as spinning in C.


@loop.tool_plain
async def throw(kind: str) -> None:
    raise {"cancelled": asyncio.CancelledError, "exit": SystemExit, "interrupt": KeyboardInterrupt}[kind]


@loop.tool_plain
async def give(kind: str) -> object:
    cycle = []
    cycle.append(cycle)
    results = {"nul": "a\0b", "surrogate": "a\ud800b", "bytes": b"\xff\0", "nan": float("nan")}
    return (results | {"object": object(), "cycle": cycle, "huge": "x" * 5_000_000})[kind]


@loop.tool_plain
async def flood(parts: int, size: int) -> None:
    for _ in range(parts):
        await current().emit("flood", "x" * size)


@loop.tool_plain(requires_approval=True)
async def refund() -> None:
    record("refund")


async def write_to_a_deleted_child(me):
    child = await me.spawn("child", "gone")
    await me.delete_child("child", "gone")
    await child.spawn("child", "orphan")


app = App()
app.agent("sturdy", loop)
app.agent("fragile", loop, max_attempts=1)
app.agent("limited", loop, max_attempts=3, max_steps=4)
app.agent("hasty", loop, timeout=4)
app.agent("curt", loop, abort_grace=0.5, tool_timeout=FOREVER)
app.agent("impatient", loop, stall_timeout=2, tool_timeout=0.5)
app.agent("careless", loop, deps=write_to_a_deleted_child)
app.agent("child", parents=["sturdy", "hasty", "curt", "impatient", "careless", "child"])

if not IS_NEXT_RELEASE:
    app.agent("withdrawn", loop)
    app.agent("withdrawn-hasty", loop, timeout=1)

    @loop.tool_plain(metadata=RERUN)
    async def withdrawn() -> None:
        record("withdrawn")
        await asyncio.sleep(FOREVER)
