"""Pins what one submission asks of the stores, so that a change which adds to it is a choice."""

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
from flue_workers.ledger.submissions.admission import AdmitRequest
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
        return (
            ["sql", "commits"]
            if text == "COMMIT" or text.lstrip().startswith(("WITH held", "WITH worker"))
            else ["sql"]
        )

    count(asyncpg.Connection, "fetch", sql)
    count(asyncpg.Connection, "execute", sql)
    count(RedisLink, "_enqueue", lambda command: [] if "metrics" in str(command[:4]) else ["redis"])
    return counts


@pytest.mark.parametrize(
    ("agent", "expected"),
    [("plain", {"sql": 4, "commits": 4, "redis": 5}), ("tooled", {"sql": 6, "commits": 6, "redis": 7})],
)
async def test_one_submission(runtime, counted, agent, expected):
    sending = AdmitRequest(agent=runtime.app.agents[agent], message=Message("hi"))
    admitted = await admit(runtime, Address.root("default", agent, "new"), sending)
    assert await attempt(runtime, Claim(admitted.submission_id, admitted.uid, 1)) == "completed"
    assert counted == expected


async def test_an_idle_drive_pass(runtime, counted):
    await drive_pass(runtime)
    assert counted == {"sql": 1}
