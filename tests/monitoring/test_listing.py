"""Paging, filters and search on both databases."""

import time

import pytest

from flue_api.http import wire
from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation import chunks
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.inputs import Message, input_batch
from flue_workers.engine.dispatch.drive import drive_pass
from flue_workers.engine.monitoring import search_indexer
from flue_workers.engine.monitoring.overview import overview
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import migrations, search, stream
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.instances import deletion, instances
from flue_workers.ledger.reports import listing
from flue_workers.ledger.reports.listing import Filters
from flue_workers.ledger.submissions import admission, settling
from flue_workers.settings import Settings
from tests.support import async_until, query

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


async def index(ledger):
    """Index whatever is stale, and say how many instances that was."""
    stale = await ledger.read(lambda tx: search.stale(tx, None, 0, 100))
    words = await ledger.read(lambda tx: [search.read_words(tx, each) for each in stale])
    return await ledger.write(lambda tx: search.store(tx, words))


async def append(ledger, uid, *added):
    def verb(tx):
        instances.save(tx, instances.lock(tx, uid))
        stream.append_locked(tx, uid, Batch(list(added)))

    await ledger.write(verb)


async def found(ledger, text, **filters):
    await index(ledger)
    return await listed(ledger, listing.list_instances, "name", search=text, **filters)


@pytest.mark.parametrize("uses_index", [True, False])
async def test_search_finds_words_whatever_their_case_accents_or_script(ledger, monkeypatch, uses_index):
    monkeypatch.setattr(listing, "_are_rare", lambda *_: uses_index)
    bodies = {
        "a b": "100% SURE_thing",
        "café": 'ÉMILE says "grüß"\nnow',
        "long": " ".join(f"filler{n}" for n in range(3000)) + " needle",
        "odd": "x\0y \ud800 it's",
        "ru": "Привет, МИР",
        "ja": "明日は東京都に行きます",
        "hi": "नमस्ते दुनिया",
        "huge": "é" * 5000 + " " + " ".join(f"слово{n}" for n in range(60_000)),
    }
    sent = {name: await admit(ledger, name, body) for name, body in bodies.items()}
    await admit(ledger, "other", "émile", tenant="rival")
    expected = {
        **{text: ["café"] for text in ("émile", "Emile ", " e\u0301mile", "GRÜSS", "émi now", "cafe")},
        "0% sure_": [],
        "100% sure": ["a b"],
        "needle": ["long"],
        "it\u2019s": ["odd"],
        "мир": ["ru"],
        "東京": ["ja"],
        "す": ["ja"],
        "दुनिया": ["hi"],
        "ééé": ["huge"],
        **{
            text: []
            for text in ("émile needle", "%", "files", "agents", '" OR "', "x' | 'sure", "NEAR(", "!:*")
        },
    }
    for text, names in expected.items():
        assert await found(ledger, text, tenant="acme") == names, text
        uids = await listed(ledger, listing.list_submissions, "uid", search=text, tenant="acme")
        assert uids == [sent[name].uid for name in names], text
    assert len(await found(ledger, " ")) == len(bodies) + 1
    assert await found(ledger, f"{sent['ru'].uid} ") == ["ru"]
    by_id = await listed(ledger, listing.list_submissions, "preview", search=sent["huge"].submission_id)
    assert by_id == ["é" * 200]


async def test_a_word_with_too_many_matches_is_found_a_scan_at_a_time(ledger, monkeypatch):
    for number in range(8):
        await admit(ledger, f"n{number}", "kettle" if number < 3 else "toaster")
    await index(ledger)
    monkeypatch.setattr(listing, "SAMPLE", 2)
    monkeypatch.setattr(listing, "SCAN_LIMIT", 2)
    # Each conversation matches twice, by its title and by its message.
    for most, is_one_page in ((6, True), (5, False)):
        monkeypatch.setattr(listing, "MOST_MATCHES", most)
        first = await ledger.read(lambda tx: listing.list_submissions(tx, Filters(search="kettle"), 3))
        assert (len(first.items) == 3) == is_one_page
        assert await listed(ledger, listing.list_submissions, "preview", 3, search="kettle") == ["kettle"] * 3


async def test_search_follows_a_conversation_as_it_grows_and_forgets_it_once_deleted(
    ledger, database_url, monkeypatch
):
    monkeypatch.setattr(listing, "_are_rare", lambda *_: True)
    first = await admit(ledger, "ada", "kettle")
    asked = input_batch(first.submission_id, Message("kettle").stored()).chunks
    await append(ledger, first.uid, *asked, chunks.message_started("m", first.submission_id))
    await append(ledger, first.uid, chunks.message_delta("m", "reasoning", "secretly"))
    await append(ledger, first.uid, chunks.message_delta("m", "text", "Try de"))
    assert await found(ledger, "kettle try") == ["ada"]
    await append(
        ledger, first.uid, chunks.message_delta("m", "text", "scaling"), chunks.message_completed("m")
    )
    await ledger.write(lambda tx: settling.abort_submission(tx, first.uid, None))
    assert [await found(ledger, text) for text in ("kettle descaling", "secretly")] == [["ada"], []]
    assert await index(ledger) == 0

    second = await admit(ledger, "ada", "My toaster too")
    assert [await found(ledger, text) for text in ("toaster", "descaling")] == [["ada"], ["ada"]]
    assert await listed(ledger, listing.list_submissions, "submissionId", search="toaster") == [
        second.submission_id
    ]

    await ledger.write(lambda tx: deletion.delete(tx, instances.lock(tx, first.uid)))
    assert await found(ledger, "toaster") == []
    await ledger.write(search.purge_deleted)
    if database_url.startswith("sqlite"):
        assert "toaster" not in str(query(database_url, "SELECT block FROM flue_search_fts_data"))


async def test_words_that_were_read_before_a_newer_indexing_do_not_replace_it(ledger):
    await admit(ledger, "ada", "kettle")
    late = await ledger.read(
        lambda tx: [search.read_words(tx, each) for each in search.stale(tx, None, 0, 9)]
    )
    await admit(ledger, "ada", "toaster")
    await index(ledger)
    assert await ledger.write(lambda tx: search.store(tx, late)) == 0


async def test_the_drive_indexes_conversations_once_they_are_quiet(
    ledger, database_url, redis_url, monkeypatch
):
    monkeypatch.setattr(search_indexer, "_IDLE_PAUSE", 0)
    await admit(ledger, "busy", "kettle")
    quiet = await admit(ledger, "quiet", "kettle")
    query(database_url, f"UPDATE flue_instances SET active_at = active_at - 100 WHERE uid = '{quiet.uid}'")
    runtime = Runtime(App(), Settings(database_url=database_url, redis_url=redis_url))
    try:
        await drive_pass(runtime)
        names = await async_until(lambda: listed(ledger, listing.list_instances, "name", search="kettle"))
    finally:
        await runtime.close()
    assert names == ["quiet"]


async def test_instances_are_listed_by_activity(ledger):
    for name in ("a", "b", "c", "a"):
        await admit(ledger, name, "hi")
    for limit in (1, 50):
        assert await listed(ledger, listing.list_instances, "name", limit) == ["a", "c", "b"]
        assert await found(ledger, "hi", limit=limit, tenant="acme") == ["a", "c", "b"]


async def test_an_outcome_counts_when_it_settles_however_long_ago_it_was_admitted(ledger, database_url):
    old = await admit(ledger, "parked", "hi")
    long_ago = f"sub_{int((time.time() - 3 * 86_400) * 1000):011x}{'0' * 16}"
    query(database_url, f"UPDATE flue_submissions SET id = '{long_ago}', admitted_at = admitted_at - 259200")
    await ledger.write(lambda tx: settling.abort_submission(tx, old.uid, None))
    for tenant, aborted in ((None, 1), ("acme", 1), ("rival", 0)):
        series = (await ledger.read(lambda tx, tenant=tenant: overview(tx, tenant, 300))).series
        assert sum(point.outcomes["aborted"] for point in series) == aborted
        assert sum(point.admitted for point in series) == 0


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
