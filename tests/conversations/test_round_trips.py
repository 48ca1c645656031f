"""Pins what one submission asks of the stores, so that a change which adds to it is a choice."""

import asyncio
from collections import Counter

import asyncpg
import pytest
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation.inputs import Message
from flue_workers.coordination.link import RedisLink
from flue_workers.engine.attempt.attempt import attempt
from flue_workers.engine.dispatch.admission import admit
from flue_workers.engine.dispatch.drive import drive_pass
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import migrations
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import recovery
from flue_workers.ledger.submissions.admission import AdmitRequest
from flue_workers.ledger.submissions.attempts import StartRequest
from flue_workers.settings import Settings


async def look() -> str:
    return "seen"


@pytest.fixture
async def runtime(postgres_url, redis_url, monkeypatch):
    # Nothing that runs on a timer may fall inside the count.
    monkeypatch.setattr("flue_workers.engine.dispatch.roster._FRESH_FOR", 600)
    monkeypatch.setattr("flue_workers.engine.attempt.claim_watch._CHECK_EVERY", 600)
    app = App()
    app.agent("plain", Agent(TestModel()))
    app.agent("tooled", Agent(TestModel(), tools=[look]))
    settings = Settings(database_url=postgres_url, redis_url=redis_url, stream_window=600, lease=600)
    runtime = Runtime(app, settings)
    await migrations.migrate(runtime.ledger)
    await runtime.write(
        workers.heartbeat, "w", name="w", slots=9, agents=list(app.agents), draining=False, lease=600
    )
    await runtime.roster.candidates(app.agents["plain"])
    yield runtime
    await runtime.close()


@pytest.fixture
def counted(runtime, monkeypatch):
    counts = Counter()

    def count(owner, method, label):
        original = getattr(owner, method)

        def counting(self, first, *rest, **options):
            counts.update(label(first))
            return original(self, first, *rest, **options)

        monkeypatch.setattr(owner, method, counting)

    def sql(text):
        if "typeinfo_tree" in text or "set_config" in text:  # asyncpg's own, once for each connection.
            return []
        is_append = text.startswith("INSERT INTO flue_batches") and "RETURNING" in text
        return ["sql", "commits"] if text == "COMMIT" or is_append else ["sql"]

    count(asyncpg.Connection, "fetch", sql)
    count(asyncpg.Connection, "execute", sql)
    count(asyncpg.Connection, "executemany", sql)
    count(RedisLink, "_enqueue", lambda command: [] if "metrics" in str(command[:4]) else ["redis"])
    return counts


@pytest.mark.parametrize(
    ("agent", "expected"),
    [("plain", {"sql": 22, "commits": 4, "redis": 5}), ("tooled", {"sql": 24, "commits": 6, "redis": 7})],
)
async def test_one_submission(runtime, counted, agent, expected):
    sending = AdmitRequest(agent=runtime.app.agents[agent], message=Message("hi"))
    admitted = await admit(runtime, Address.root("default", agent, "new"), sending)
    assert await attempt(runtime, Claim(admitted.submission_id, admitted.uid, 1)) == "completed"
    assert counted == expected


async def test_many_submissions_at_once_make_few_more_round_trips_than_one(runtime, counted):
    requests = [AdmitRequest(agent=runtime.app.agents["plain"], message=Message("hi")) for _ in range(9)]
    admitted = await asyncio.gather(
        *(admit(runtime, Address.root("default", "plain", each.id), each) for each in requests)
    )
    assert counted["sql"] == 7
    claims = [Claim(each.submission_id, each.uid, 1) for each in admitted]
    await asyncio.gather(*(runtime.group_commit.start(StartRequest(claim, "attempt", 0)) for claim in claims))
    assert counted["sql"] == 7 + 5

    await runtime.write(recovery.release_many, claims, "worker_lost")
    await drive_pass(runtime)
    claims = await runtime.read(recovery.held_by, "w")
    counted.clear()
    await asyncio.gather(*(runtime.group_commit.start(StartRequest(claim, "next", 0)) for claim in claims))
    assert len(claims) == 9 and counted["sql"] == 5 + 1


async def test_an_idle_drive_pass(runtime, counted):
    await drive_pass(runtime)
    assert counted == {"sql": 1}
