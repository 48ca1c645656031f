"""The agents that the protocol checks, the fault tests and the benchmarks talk to.

Their model is any OpenAI-compatible server at $MODEL_URL, normally a scripted one.
"""

import asyncio
import os

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, Instance, RpcError, RpcStream, Socket

provider = OpenAIProvider(base_url=os.environ.get("MODEL_URL", "http://127.0.0.1:19001/v1"), api_key="unused")
probe = Agent(OpenAIChatModel("scripted", provider=provider), instructions="Do what the message says.")


@probe.tool_plain
async def add(a: int | float, b: int | float) -> int | float:
    """Add two numbers."""
    return a + b


@probe.tool_plain
async def nap(seconds: float) -> str:
    """Sleep for a while."""
    await asyncio.sleep(seconds)
    return "rested"


@probe.tool_plain
async def boom() -> None:
    """Always fail."""
    raise RuntimeError("boom")


app = App()
app.agent("probe", probe)
team = app.agent("team", state={"count": 0})
member = app.agent("member", state={"count": 0}, parents=["team", "member"])


@team.rpc
@member.rpc
async def increment(me: Instance) -> int:
    async with me.edit_state() as state:
        state["count"] += 1
        return int(state["count"])


@team.rpc
@member.rpc
async def spawn(me: Instance, name: str) -> None:
    await me.spawn("member", name)


@team.rpc
@member.rpc
async def has(me: Instance, name: str) -> bool:
    return await me.has_child("member", name)


@team.rpc
@member.rpc
async def children(me: Instance) -> list[str]:
    return [child.name for child in await me.children()]


@team.rpc
@member.rpc
async def remove(me: Instance, name: str) -> None:
    await me.delete_child("member", name)


@team.rpc
@member.rpc
async def interrupt(me: Instance, name: str) -> None:
    await me.abort_child("member", name)


@team.rpc
@member.rpc
async def quit(me: Instance) -> None:
    await me.destroy()


@team.rpc
@member.rpc
async def fail(me: Instance) -> None:
    raise RpcError("nope")


@team.rpc(streaming=True)
@member.rpc(streaming=True)
async def count_to(me: Instance, stream: RpcStream, last: int) -> str:
    for number in range(1, last + 1):
        await stream.send(number)
    return "done"


@team.on_message
@member.on_message
async def echo(me: Instance, socket: Socket, message: str | bytes) -> None:
    if isinstance(message, str):
        await socket.send(f"echo:{message}")
