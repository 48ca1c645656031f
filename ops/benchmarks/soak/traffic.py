"""The mixed load. Visits begin at a steady rate, whether or not the earlier ones have ended."""

import asyncio
import random
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from ops.benchmarks.load import bulk
from ops.benchmarks.load.client import Client
from ops.benchmarks.load.scenarios import TOOL_ROUND
from ops.benchmarks.load.turn import Json
from ops.benchmarks.soak.deployment import Deployment
from ops.benchmarks.soak.population import VOCABULARY, aged_name, owner_of, sentence
from ops.chaos_run.load import tool

_PATIENCE = 120
_POLL_EVERY = 0.25
_OPERATOR_PAGES = (
    "/admin/instances",
    "/admin/submissions",
    "/admin/failures",
    "/admin/approvals",
    "/admin/overview",
    "/admin/usage",
    "/metrics",
)


class Wrong(Exception):
    """An answer is not the one that was due."""


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise Wrong(f"{what}: {found!r}, not {wanted!r}")


async def get_json(http: aiohttp.ClientSession, url: str, **query: str | int) -> Any:
    async with http.get(url, params=query) as response:
        return await response.json()


@dataclass
class Tally:
    """What the visits have seen since the last window ended."""

    visits: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    #: Seconds, for the replies that begin with no tool call.
    first_tokens: list[float] = field(default_factory=list)
    #: Seconds, for history pages, lists and searches.
    reads: list[float] = field(default_factory=list)


class Traffic:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.tally = Tally()
        #: The submissions whose webhooks are due.
        self.settled: set[str] = set()
        self._chance = random.Random(0)
        #: No two visits have one aged conversation at a time, or their messages would join.
        self._idle = list(range(deployment.conversations))

    async def run(self, rate: float, seconds: float) -> None:
        began = time.perf_counter()
        async with self.deployment.operator() as operator, asyncio.TaskGroup() as group:
            for number in range(int(rate * seconds)):
                await asyncio.sleep(began + number / rate - time.perf_counter())
                group.create_task(self._visit(operator))

    async def _visit(self, operator: aiohttp.ClientSession) -> None:
        (move,) = self._chance.choices(list(_MIX), list(_MIX.values()))
        number = self._idle.pop(self._chance.randrange(len(self._idle)))
        try:
            async with owner_of(number).session() as http, asyncio.timeout(_PATIENCE):
                await move(Visit(self, number, http, operator))
        except (Wrong, aiohttp.ClientError, TimeoutError) as error:
            self.tally.errors.append(f"{move.__name__}: {error!r}"[:300])
        self.tally.visits[move.__name__] += 1
        self._idle.append(number)


class Visit:
    """One thing that the owner of an aged conversation, or the operator, comes to do."""

    def __init__(
        self, traffic: Traffic, number: int, http: aiohttp.ClientSession, operator: aiohttp.ClientSession
    ) -> None:
        self._traffic, self._number, self._http, self._operator = traffic, number, http, operator
        self._system = traffic.deployment.system
        self._client = Client(http, [self._system.url], _PATIENCE)
        self._chance = random.Random(number)
        self._name = uuid.uuid4().hex

    @property
    def _url(self) -> str:
        return self._client.url(self._name)

    async def short_reply(self) -> None:
        await self._speak(8)

    async def tool_round(self) -> None:
        await self._say(20, TOOL_ROUND)

    async def stream(self) -> None:
        await self._speak(100, "pace_ms=50")

    async def chat(self) -> None:
        for _ in range(3):
            await self._speak(12)
            await asyncio.sleep(1)

    async def come_back(self) -> None:
        self._name = aged_name(self._number)
        await self._speak(12)

    async def delegate(self) -> None:
        await self._say(8, " ".join([tool("delegate", agent="helper", task="Check it")] * 2))
        expect(await self._tool_states(), ["output-available"] * 2, "The delegations")

    async def workflow(self) -> None:
        expect(await bulk.run_workflow(self._http, self._system, "triage", 3), 3, "The output")

    async def schedule(self) -> None:
        await self._say(3, tool("remind", seconds=1))
        uid = (await get_json(self._http, self._url))["incarnation"].replace("inc_", "inst_")
        while not (await get_json(self._operator, f"{self._system.url}/admin/instances/{uid}"))["state"][
            "count"
        ]:
            await asyncio.sleep(1)

    async def approval(self) -> None:
        reply = asyncio.create_task(self._say(3, tool("refund", cents=5)))
        while not reply.done():
            await asyncio.wait([reply], timeout=_POLL_EVERY)
            if self._client.turns[0].submission_id:
                for request in (await get_json(self._http, f"{self._url}/approvals"))["approvals"]:
                    answer = f"{self._url}/approvals/{request['toolCallId']}"
                    (await self._http.post(answer, json={"approved": True})).release()
        await reply
        expect(await self._tool_states(), ["output-available"], "The approved call")

    async def failure(self) -> None:
        expect((await self._client.submit(3, "fail=400")).outcome, "failed", "The outcome")

    async def delete(self) -> None:
        await self._speak(8)
        async with self._http.delete(self._url) as response:
            expect(await response.json(), {"deleted": True}, "The deletion")

    async def read_history(self) -> None:
        page = await self._read(self._http, f"/agents/probe/{aged_name(self._number)}", limit=20)
        expect(page["messages"][-1]["parts"][-1]["type"], "text", "The last part")

    async def list_conversations(self) -> None:
        expect(bool((await self._read(self._http, "/conversations"))["conversations"]), True, "Any listed")

    async def search(self) -> None:
        found = await self._read(self._operator, "/admin/instances", search=f"order{self._number}x")
        paths = [each["path"] for each in found["instances"]]
        expect(paths, [f"/agents/probe/{aged_name(self._number)}"], "The search")
        await self._read(self._operator, "/admin/submissions", search=self._chance.choice(VOCABULARY[:500]))

    async def operate(self) -> None:
        async with self._operator.get(self._system.url + self._chance.choice(_OPERATOR_PAGES)) as response:
            await response.read()

    async def _say(self, tokens: int, script: str = "") -> float:
        """Gives the time to the first token."""
        turn = await self._client.submit(tokens, f"{sentence(self._chance)} {script}", self._name)
        expect(turn.verdict, "ok", f"The reply ({turn.outcome} {turn.error})")
        self._traffic.settled.add(turn.submission_id)
        return turn.arrivals[0]

    async def _speak(self, tokens: int, script: str = "") -> None:
        seconds = await self._say(tokens, script)
        self._traffic.tally.first_tokens.append(seconds)

    async def _read(self, http: aiohttp.ClientSession, path: str, **query: str | int) -> Json:
        began = time.perf_counter()
        body: Json = await get_json(http, self._system.url + path, **query)
        self._traffic.tally.reads.append(time.perf_counter() - began)
        return body

    async def _tool_states(self) -> list[str]:
        parts = (await get_json(self._http, self._url))["messages"][-1]["parts"]
        return [part["state"] for part in parts if part["type"] == "dynamic-tool"]


#: How many visits in a hundred are of each kind.
_MIX = {
    Visit.short_reply: 18,
    Visit.tool_round: 12,
    Visit.stream: 6,
    Visit.chat: 8,
    Visit.come_back: 12,
    Visit.delegate: 3,
    Visit.workflow: 3,
    Visit.schedule: 3,
    Visit.approval: 3,
    Visit.failure: 1,
    Visit.delete: 5,
    Visit.read_history: 14,
    Visit.list_conversations: 8,
    Visit.search: 1,
    Visit.operate: 3,
}
