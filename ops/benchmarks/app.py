"""The probe app, with tenants and with the workflows and callbacks that some benchmarks need."""

import asyncio
import time

from starlette.requests import HTTPConnection

from examples.probe import app, probe
from flue_workers import Instance, Principal

SHORT_REPLY = "tokens=3"


@app.authorize
def tenant_from_header(connection: HTTPConnection) -> Principal:
    return Principal(tenant=connection.headers.get("Tenant", "default"))


app.agent("manager", probe, parents=["director", "thrifty-director"], delegates=["helper"])
app.agent("helper", probe, parents=["manager"])
app.agent("director", probe, delegates=["manager"])
app.agent("thrifty-director", probe, delegates=["manager"], max_tokens=10**9)


@app.workflow("steps")
async def steps(me: Instance, count: int) -> int:
    total = 0
    for number in range(count):
        total += await me.step(f"step-{number}", _one)
    return total


async def _one(key: str) -> int:
    return 1


@app.workflow("map")
async def map_children(me: Instance, count: int) -> int:
    replies = await me.map("probe", {str(number): SHORT_REPLY for number in range(count)})
    return sum(isinstance(reply, str) for reply in replies.values())


@app.workflow("chain")
async def chain(me: Instance, count: int) -> int:
    """Asks one child after another, so it is woken and replayed for each."""
    return len([await me.ask("probe", str(number), SHORT_REPLY) for number in range(count)])


@app.workflow("sleeper")
async def sleeper(me: Instance, seconds: int) -> int:
    await me.sleep("night", seconds)
    return seconds


@app.workflow("schedules")
async def set_schedules(me: Instance, plan: tuple[int, float, float]) -> int:
    """Gives that many children a callback each. All are due at one time, and take that many seconds."""
    count, due_at, seconds = plan
    for number in range(count):
        child = await me.spawn("timer", str(number))
        await child.schedule("doze", seconds, delay=max(0, due_at - time.time()))
    return count


timer = app.agent("timer", probe, parents=["schedules"])


@timer.callback
async def doze(me: Instance, seconds: float) -> None:
    await asyncio.sleep(seconds)
