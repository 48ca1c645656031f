"""A delete races against connects, frames, spawns, messages and running attempts, over two replicas."""

import asyncio
import json
import random
from contextlib import suppress

import asyncpg
import httpx2
import pytest

from tests.sockets.client import DELETED, REFUSED, CallFailed, Clients
from tests.support import async_until, query
from tests.support.waiting import PATIENCE

SEED, ROUNDS, LANES = 2024, 1000, 8
OWNED_TABLES = ("instances", "batches", "attachments", "submissions", "attempts", "waits", "schedules")

# Each round does a fixed amount of work, so only a crowded machine needs this long.
pytestmark = pytest.mark.timeout(900)


class Revived(AssertionError):
    pass


class Round:
    """One child's last moments. A new client, a spawn or a message may create it anew. Nothing else may."""

    def __init__(self, race, number, team, parents):
        self.race, self.parents, self.clients = race, parents, Clients()
        self.random = random.Random(f"{SEED} {number}")
        self.name = f"round-{number}"
        self.child = team.child("racer", self.name)
        self.newcomers = []

    def anywhere(self):
        return self.child.via(self.random.choice(self.race.cluster.apis))

    async def play(self):
        """Returns whether the name is in use again."""
        async with self.clients:
            self.old = await self.clients.open(self.anywhere())
            old_uid = await self.uid()
            if self.random.random() < 0.1:
                await self.start_attempt()
            creators = [
                each
                for each, chance in ((self.connect, 0.3), (self.spawn, 0.15), (self.send, 0.1))
                if self.random.random() < chance
            ]
            rivals = [self.frames, *creators, *([self.reconnect] * (self.random.random() < 0.3))]
            await asyncio.gather(*(self.soon(each) for each in (self.delete, *rivals)))
            assert await self.old.closed() == DELETED
            uid = await self.uid()
            assert uid != old_uid, f"{self.name} survived"
            if uid is not None and (not creators or await self.has_traces(uid)):
                raise Revived(self.name)
            for client in self.newcomers:
                await self.check_is_live_or_closed(client, uid)
        return uid is not None

    async def soon(self, action):
        await asyncio.sleep(self.random.uniform(0, 0.02))
        await action()

    async def delete(self):
        match self.random.choice(["parent", "itself", "http"]):
            case "parent":
                await self.random.choice(self.parents).call("dismiss", self.name)
            case "itself":
                await self.old.begin("quit")
            case "http":
                assert (await self.race.http.delete(self.anywhere().url)).json() == {"deleted": True}

    async def frames(self):
        for method in self.random.choices(["increment", "breed", "plan", None], k=3):
            await (self.old.begin(method) if method else self.old.set_state({"count": 100}))

    async def connect(self):
        self.newcomers.append(await self.clients.dial(self.anywhere()))

    async def reconnect(self):
        client = await self.clients.dial(self.anywhere(), pk=self.old.pk)
        assert await client.closed() in (DELETED, REFUSED)

    async def spawn(self):
        await self.random.choice(self.parents).call("enlist", self.name)

    async def send(self, body="tokens=1"):
        response = await self.race.http.post(self.anywhere().url, json={"kind": "user", "body": body})
        assert response.status_code == 202, response.text
        return response.json()["submissionId"]

    async def start_attempt(self):
        started = "SELECT count(*) FROM flue_attempts WHERE submission_id = $1"
        submission = await self.send("tokens=400 pace_ms=5")
        await async_until(lambda: self.race.ledger.fetchval(started, submission))

    async def uid(self):
        return await self.race.ledger.fetchval(
            "SELECT uid FROM flue_instances WHERE path LIKE $1", f"%/{self.name}"
        )

    async def has_traces(self, uid):
        """Only the old socket sets state, spawns or schedules."""
        return await self.race.ledger.fetchval(
            """SELECT EXISTS (SELECT FROM flue_instances WHERE uid = $1 AND state IS NOT NULL)
                   OR EXISTS (SELECT FROM flue_instances WHERE parent_uid = $1)
                   OR EXISTS (SELECT FROM flue_schedules WHERE instance_uid = $1)""",
            uid,
        )

    async def check_is_live_or_closed(self, client, live_uid):
        with suppress(CallFailed):
            if await client.call("uid") != live_uid:
                raise Revived(self.name)
            return
        assert await client.closed() == DELETED


class Race:
    def __init__(self, cluster):
        self.cluster = cluster
        self.numbers = iter(range(ROUNDS))
        self.played = 0

    async def run(self):
        async with (
            asyncpg.create_pool(self.cluster.database_url, min_size=1, max_size=2) as self.ledger,
            httpx2.AsyncClient(timeout=PATIENCE, trust_env=False) as self.http,
            asyncio.TaskGroup() as lanes,
        ):
            for _ in range(LANES):
                lanes.create_task(self.lane())

    async def lane(self):
        team = self.cluster.conversation("team")
        async with Clients() as clients:
            parents = [await clients.open(team.via(api)) for api in self.cluster.apis]
            recreated = set()
            for number in self.numbers:
                if await (turn := Round(self, number, team, parents)).play():
                    recreated.add(turn.name)
                self.played += 1
            if late := set(await parents[0].call("children")) - recreated:
                raise Revived(late)
            assert all(parent.states == [{"count": 0}] for parent in parents), "a frame reached the parent"
            await self.http.delete(team.url)
            assert [await parent.closed() for parent in parents] == [DELETED, DELETED]


async def test_no_race_revives_a_child_or_leaves_a_row_or_a_socket(make_cluster):
    cluster = make_cluster("tests.sockets.socket_app:app").start(apis=2)
    await (race := Race(cluster)).run()
    assert race.played == ROUNDS
    for table in OWNED_TABLES:
        assert query(cluster.database_url, f"SELECT * FROM flue_{table}") == []
    lines = [
        json.loads(line) for each in cluster.processes for line in each.log().splitlines() if line[:1] == "{"
    ]
    assert [line for line in lines if line["level"] == "ERROR"] == []


async def test_the_race_catches_frames_that_use_the_creating_resolver(make_cluster):
    with pytest.raises(ExceptionGroup) as caught:
        await Race(make_cluster("tests.sockets.reviving_app:app").start(apis=2)).run()
    assert caught.group_contains(Revived)
