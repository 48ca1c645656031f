"""What a conversation's length costs: a turn, a page of its history, and a fork.

A cold figure is taken on a new fork, which has the same stored history and which no process has read.
"""

import asyncio
import json
import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass

import aiohttp

from ops.benchmarks.load.client import Client, http_session
from ops.benchmarks.load.turn import Json
from ops.benchmarks.systems import Bench
from tests.support import words

_APP = "ops/benchmarks/conversations_app.py"
_MARKS = (100, 1000)
_SAMPLES = 7
_TIME_LIMIT = 110
_PROMPT = "Please tell me some more about that. " * 4


@dataclass
class _AgentClient(Client):
    agent: str = "probe"

    def url(self, conversation: str, replica: int = 0) -> str:
        return f"{self.urls[0]}/agents/{self.agent}/{conversation}"

    async def ask(self, conversation: str) -> str:
        turn = await self.submit(3, _PROMPT, conversation)
        if turn.verdict != "ok":
            raise SystemExit(f"A turn went wrong: {turn.verdict} {turn.error}")
        return turn.submission_id

    async def call(self, method: str, path: str, body: Json | None = None) -> bytes:
        async with self.http.request(method, self.url(path), json=body) as response:
            return await response.read()

    async def fork(self, conversation: str, **body: str) -> str:
        await self.call("POST", f"{conversation}/fork", {"name": (name := uuid.uuid4().hex), **body})
        return name


class _Timings:
    def __init__(self) -> None:
        self._seconds: defaultdict[str, list[float]] = defaultdict(list)

    async def time(self, name: str, work: Awaitable[object]) -> None:
        began = time.perf_counter()
        await work
        self._seconds[name].append(time.perf_counter() - began)

    def medians(self) -> Json:
        return {
            f"{name}_ms": round(1000 * statistics.median(each), 1) for name, each in self._seconds.items()
        }


def compacting(bench: Bench) -> Iterator[Json]:
    """A conversation that really has its turns, with a model that is sent only the latest few dozen."""

    async def marks(http: aiohttp.ClientSession, url: str) -> AsyncIterator[Json]:
        client, name = _AgentClient(http, [url], _TIME_LIMIT, agent="compacting"), uuid.uuid4().hex
        for number in range(1, _MARKS[-1] + 1):
            submission_id = await client.ask(name)
            if number in _MARKS:
                yield (
                    {"turn": number} | await _turns(client, name) | await _reads(client, name, submission_id)
                )

    yield from _run(bench, marks)


def uncompacted(bench: Bench) -> Iterator[Json]:
    """A model that is sent every turn. They are imported, since having them would take minutes."""

    async def marks(http: aiohttp.ClientSession, url: str) -> AsyncIterator[Json]:
        client = _AgentClient(http, [url], _TIME_LIMIT)
        turn = [
            {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": _PROMPT}]},
            {"kind": "response", "parts": [{"part_kind": "text", "content": words(3)}]},
        ]
        for number in _MARKS:
            name = uuid.uuid4().hex
            await client.call("PUT", f"{name}/history", {"messages": turn * (number - 2)})
            await client.ask(name)
            await client.ask(name)
            yield {"turn": number} | await _turns(client, name)

    yield from _run(bench, marks)


def _run(bench: Bench, marks: Callable[[aiohttp.ClientSession, str], AsyncIterator[Json]]) -> list[Json]:
    async def gather(url: str) -> list[Json]:
        async with http_session() as http:
            return [mark async for mark in marks(http, url)]

    # One process, so that a warm turn is sure to run where the turn before it did.
    with bench.ours(1, "--processes", "1", app=_APP) as system:
        return asyncio.run(gather(system.url))


async def _turns(client: _AgentClient, name: str) -> Json:
    timings = _Timings()
    for _ in range(_SAMPLES):
        copy = await client.fork(name)
        await timings.time("cold_turn", client.ask(copy))
        await timings.time("warm_turn", client.ask(copy))
    return timings.medians()


async def _reads(client: _AgentClient, name: str, submission_id: str) -> Json:
    timings = _Timings()
    messages = json.loads(await client.call("GET", name))["messages"]
    for _ in range(_SAMPLES):
        copy = await client.fork(name)
        await timings.time("cold_page", client.call("GET", f"{copy}?limit=2"))
        await timings.time("warm_page", client.call("GET", f"{copy}?limit=2"))
        await timings.time("submission", client.call("GET", f"{name}/submissions/{submission_id}"))
        await timings.time(
            "cold_run", client.call("POST", f"{await client.fork(name)}/run", {"body": _PROMPT})
        )
        await timings.time("fork", client.fork(name))
        await timings.time("fork_midway", client.fork(name, messageId=messages[len(messages) // 2]["id"]))
        await client.ask(copy)
        await asyncio.gather(client.fork(copy), timings.time("turn_during_fork", client.ask(copy)))
        await timings.time("redo", _redo(client, copy))
    return timings.medians() | {"page_bytes": len(await client.call("GET", f"{name}?limit=2"))}


async def _redo(client: _AgentClient, name: str) -> None:
    receipt = json.loads(
        await client.call("POST", f"{name}/submissions/{client.turns[-1].submission_id}/redo")
    )
    await client.call("GET", f"{name}/submissions/{receipt['submissionId']}?wait=30")


BENCHMARKS = {"conversation": compacting, "conversation-uncompacted": uncompacted}
