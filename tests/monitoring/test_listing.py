"""Paging, filters and search on both databases."""

import pytest

from flue_api.http import wire
from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation.inputs import Message
from flue_workers.engine.monitoring.overview import overview
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.reports import listing
from flue_workers.ledger.reports.listing import Filters
from flue_workers.ledger.submissions import admission, settling
from flue_workers.settings import Settings

AGENT = App().agent("clerk", when_busy="queue")


@pytest.fixture
async def ledger(database_url):
    database = open_database(database_url)
    await migrations.migrate(database)
    yield database
    await database.close()


async def admit(ledger, name, body, *, tenant="acme", agent="clerk"):
    sending = admission.AdmitRequest(agent=AGENT, message=Message(body))
    address = Address.root(tenant, agent, name)
    return await ledger.write(lambda tx: admission.admit(tx, address, [True], sending, Settings()))


async def pages(ledger, verb, limit=50, **filters):
    found, cursor = [], None
    while cursor or not found:
        items, cursor = await ledger.read(
            lambda tx, at=cursor: verb(tx, Filters(**filters, cursor=at), limit)
        )
        found.append(items)
    return found


async def listed(ledger, verb, field, limit=50, **filters):
    shown = wire.instance_summary if verb is listing.list_instances else wire.listed_submission
    return [shown(item)[field] for page in await pages(ledger, verb, limit, **filters) for item in page]


async def test_paging_gives_every_match_once_even_across_empty_pages(ledger, monkeypatch):
    monkeypatch.setattr(listing, "SCAN_LIMIT", 4)
    sent = [
        await admit(ledger, f"n{n}", "hi", agent="rare" if n in (0, 1, 17) else "clerk") for n in range(20)
    ]
    await admit(ledger, "n0", "hi", tenant="other", agent="rare")
    for limit in (1, 3, 50):
        everything = await listed(ledger, listing.list_submissions, "submissionId", limit, tenant="acme")
        assert everything == sorted((each.submission_id for each in sent), reverse=True)
        rare = await listed(ledger, listing.list_instances, "name", limit, tenant="acme", agent="rare")
        assert sorted(rare) == ["n0", "n1", "n17"]
    # No page looked beyond its limit.
    assert len(await pages(ledger, listing.list_instances, 1, agent="absent")) == 4


async def test_search_takes_its_text_literally(ledger):
    bodies = {"a b": "100% SURE_thing", "café": 'Say "grüß"\nnow', "long": "é" * 1000, "nul": "x\0y"}
    sent = {name: await admit(ledger, name, body) for name, body in bodies.items()}
    expected = {
        "0% sure_": ["a b"],
        "%": ["a b"],
        "A B": ["a b"],
        "café": ["café"],
        '"grüß"': ["café"],
        "éé": ["long"],
        "files": [],
        "u00": [],
    }
    for search, names in expected.items():
        assert await listed(ledger, listing.list_instances, "name", search=search) == names, search
        uids = await listed(ledger, listing.list_submissions, "uid", search=search)
        assert uids == [sent[name].uid for name in names], search
    assert await listed(ledger, listing.list_instances, "title", search=sent["nul"].uid) == ["x\0y"]
    by_id = await listed(ledger, listing.list_submissions, "preview", search=sent["long"].submission_id)
    assert by_id == ["é" * 200]


async def test_lists_and_the_overview_follow_each_status(ledger):
    for body in ("first", "second"):
        await admit(ledger, "busy", body)
    done = await admit(ledger, "done", "third")
    await ledger.write(lambda tx: settling.abort_submission(tx, done.uid, None))
    for filters, previews, names in [
        ({"status": "queued"}, {"first", "second"}, ["busy"]),
        ({"status": "running"}, set(), []),
        ({"outcome": "aborted"}, {"third"}, ["done"]),
        ({"outcome": "failed"}, set(), []),
    ]:
        assert set(await listed(ledger, listing.list_submissions, "preview", **filters)) == previews
        assert await listed(ledger, listing.list_instances, "name", **filters) == names
    assert await listed(ledger, listing.list_instances, "name", status="idle") == ["done"]
    seen = wire.overview(await ledger.read(lambda tx: overview(tx, None, 3600)))
    assert (seen["queued"], seen["series"][0]["backlog"]) == (2, 0)
    assert max(point["backlog"] for point in seen["series"]) == 3
    assert sum(point["aborted"] for point in seen["series"]) == 1
