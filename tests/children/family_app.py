"""Agents that delegate, keep state and make schedules."""

import asyncio
import os
from datetime import datetime
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel

from examples.probe import app, increment, provider
from flue_workers import RpcError, current

loop = Agent(OpenAIChatModel("scripted", provider=provider))


@loop.tool_plain
async def count(times: int) -> int:
    for _ in range(times):
        await increment(current())
    return current().state["count"]


@loop.tool_plain
async def hire(name: str, task: str) -> str:
    child = await current().spawn("aide", name)
    return await child.submit(task)


@loop.tool_plain
async def vanish() -> None:
    await current().destroy()


boss = app.agent("boss", loop, state={"count": 0}, delegates=["aide", "sprinter"])
app.agent("hasty", loop, delegates=["aide"], timeout=4)
aide = app.agent("aide", loop, state={"count": 0}, parents=["boss", "hasty", "aide"], delegates=["aide"])
app.agent("sprinter", loop, parents=["boss"], timeout=1)
clock = app.agent("clock", state={"rings": []})
stopwatch = app.agent("stopwatch", state={"rings": []}, timeout=2)

boss.rpc(increment)


@boss.rpc
async def interrupt(me, name):
    return await me.abort_child("aide", name)


@clock.rpc
@stopwatch.rpc
async def plan(me, callback, payload, when):
    if "at" in when:
        when["at"] = datetime.fromisoformat(when["at"])
    try:
        return await me.schedule(callback, payload, **when)
    except ValueError as error:
        raise RpcError(str(error)) from None


@clock.rpc
async def plans(me):
    return await me.schedules()


@clock.rpc
async def cancel(me, schedule_id):
    return await me.cancel_schedule(schedule_id)


@clock.callback
async def ring(me, payload):
    async with me.edit_state() as state:
        state["rings"].append(payload)


@clock.callback
async def crack(me):
    await ring(me, "cracked")
    raise RuntimeError("cracked")


@clock.callback
@stopwatch.callback
async def linger(me, marker):
    """Rings once, and then waits for a file."""
    try:
        await me.step("ring", lambda key: ring(me, "began"))
        while not Path(marker).exists():
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        Path(f"{marker}.cancelled").touch()
        raise
    await ring(me, "ended")


@clock.callback
async def ring_when_told(me, marker):
    """Leaves a file as each attempt begins and ends, whether or not it could ring."""
    Path(f"{marker}.began.{os.getpid()}").touch()
    try:
        while not Path(marker).exists():
            await asyncio.sleep(0.02)
        await ring(me, "rang")
    finally:
        Path(f"{marker}.ended.{os.getpid()}").touch()


@clock.callback
async def idle(me, seconds):
    await asyncio.sleep(seconds)


@clock.rpc
async def plan_many(me, count, seconds, when):
    for number in range(count):
        await me.schedule(idle, seconds, key=str(number), **when)


if not os.environ.get("NEXT_RELEASE"):

    @clock.callback
    async def retired(me):
        pass
