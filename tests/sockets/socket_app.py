"""The probe's agents, and some that use every kind of socket handler."""

import asyncio
from collections import defaultdict

from examples.probe import app, increment, member, probe, team
from flue_workers import Refusal, RpcError, current

room = app.agent("ChatRoom", state={"count": 0})
house = app.agent("house", state={"count": 0})
guest = app.agent("guest", state={"count": 0}, parents=["house"])
app.agent("resident", state={"count": 0}, parents=["house"], create_on_connect=False)
app.agent("no_state")
racer = app.agent("racer", probe, state={"count": 0}, parents=["team"])
app.agent("lobby", state={"count": 0}, parents=["racer"])

signals = defaultdict(asyncio.Event)
running = defaultdict(int)

for agent in (room, house, racer):
    agent.rpc(increment)


@room.on_connect
async def welcome(me, socket):
    match socket.query.get("as"):
        case "stranger":
            await socket.close(4403, "Members only")
        case "viewer":
            socket.readonly = True
        case "editor":
            socket.readonly = False
        case "bomb":
            raise KeyError("secret-detail")
        case "counted":
            await socket.send(f"welcome {socket.id} {sorted(socket.query)}")
            await increment(me)


@room.on_close
async def goodbye(me, socket):
    if socket.query.get("as") == "counted":
        await me.broadcast(f"left {socket.id}")


@room.on_message
async def hear(me, socket, message):
    if message == "bomb":
        raise KeyError("secret-detail")
    if message == "hang":
        await socket.send("hanging")
        await asyncio.Event().wait()
    if message == "slow":
        await increment(me)
    await socket.send(message)


@room.rpc
async def explode(me):
    raise KeyError("secret-detail")


@room.rpc
async def unsendable(me):
    return object()


@room.rpc
def plain_function(me, left, right):
    return [left + right, current().path]


@room.rpc
@team.rpc
@member.rpc
@racer.rpc
async def uid(me):
    return me.uid


@room.rpc
async def read(me):
    return me.state


@room.rpc
async def shout(me, message, times=1):
    for _ in range(times):
        await me.broadcast(message)


@room.rpc
async def half_edit(me):
    async with me.edit_state() as state:
        state["count"] = -1
        raise RpcError("changed my mind")


@room.rpc
async def wait(me):
    running[me.uid] += 1
    await signals[me.uid].wait()


@room.rpc
async def waiting(me):
    return running[me.uid]


@room.rpc
async def release(me):
    signals[me.uid].set()


@room.rpc(streaming=True)
async def pour(me, stream, size, times):
    for _ in range(times):
        await stream.send("x" * size)


@house.gate
async def door(me, request):
    if request.query.get("knock"):
        await increment(me)
    if request.name == "teapot":
        raise Refusal(418, "teapot", "No tea.")
    return request.name != "burglar"


@house.rpc
async def invite(me, agent, name):
    await me.spawn(agent, name)


@team.rpc
async def enlist(me, name):
    await me.spawn("racer", name)


@team.rpc
async def dismiss(me, name):
    await me.delete_child("racer", name)


@racer.rpc
async def quit(me):
    await me.destroy()


@racer.rpc
async def breed(me):
    await me.spawn("lobby", "cub")


@racer.rpc
async def plan(me):
    await me.schedule(tick, delay=3600)


@racer.callback
async def tick(me):
    await increment(me)
