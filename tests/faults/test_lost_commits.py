"""PostgreSQL applies a commit, and its answer never arrives.

A trigger holds the chosen transaction at its commit, which gives the test its moment to lose the answer.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import asyncpg
import pytest

from tests.faults.site import call, ending, reasons, streamed_text
from tests.support import Proxy, until, words
from tests.support.background import BackgroundLoop

HELD = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
HOLD = """
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END'
"""
COMMITS = {
    "the attempt's start": ("INSERT", "flue_attempts", "true"),
    "text": ("INSERT", "flue_batches", "NEW.chunks LIKE '%w0%'"),
    "a tool's start": ("INSERT", "flue_batches", "NEW.notes LIKE '%onInterrupt%'"),
    "a tool's result": ("INSERT", "flue_batches", "NEW.chunks LIKE '%charged%'"),
    "the settlement": ("UPDATE", "flue_submissions", "NEW.status = 'settled'"),
}


@pytest.fixture(scope="module")
def site(open_site):
    with open_site(env={"FLUE_LEASE": 60}) as site, Proxy(site.database_url) as site.proxy:
        site.api()
        site.api(env={"FLUE_DATABASE_URL": site.proxy.url})
        site.worker(env={"FLUE_DATABASE_URL": site.proxy.url})
        site.sql(HOLD)
        yield site


@contextmanager
def answer_lost(site, event, table, condition):
    """Lose the answer to the first such commit that the body sets off."""
    loop = BackgroundLoop()
    holder = loop.run(asyncio.wait_for(asyncpg.connect(site.database_url), None))
    trigger = f"""
        CREATE CONSTRAINT TRIGGER hold AFTER {event} ON {table} INITIALLY DEFERRED
        FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION hold()
    """
    try:
        loop.run(holder.execute(f"SELECT pg_advisory_lock(1); {trigger}"))
        yield
        until(lambda: site.sql(HELD), "the commit")
        site.proxy.swallow_replies()
        # Dropping the trigger waits for the held transaction, so by then it has been applied.
        loop.run(holder.execute("SELECT pg_advisory_unlock(1)"))
        loop.run(holder.execute(f"DROP TRIGGER hold ON {table}"))
    finally:
        site.proxy.restore()
        loop.run(holder.close())
        loop.close()


@pytest.mark.parametrize("commit", COMMITS)
def test_an_attempts_commit_is_applied_once_when_its_answer_is_lost(site, model, tag, commit):
    chat = site.chat("fragile")
    with answer_lost(site, *COMMITS[commit]):
        receipt = chat.send(f"{call('charge')} tokens=6 pace_ms=20 tag={tag}")
    assert ending(chat, receipt) == "completed"
    assert reasons(chat, receipt) == ["completed"]
    assert chat.text() == streamed_text(chat) == words(6)
    assert [chunk["type"] for chunk in chat.updates()].count("tool-output") == 1
    assert len(site.effects(chat, "charge")) == 1
    assert model.calls(tag)["requests"] == 2
    site.assert_sound(chat)


def test_an_admission_whose_answer_is_lost_is_found_again_by_its_key(site):
    chat = site.chat(api=site.apis[1])
    with ThreadPoolExecutor() as thread, answer_lost(site, "INSERT", "flue_submissions", "true"):
        first = thread.submit(chat.post, call("charge"), idempotencyKey="once")
    assert first.result().status_code == 503

    receipt = chat.send(call("charge"), idempotencyKey="once")
    assert receipt["deduplicated"]
    assert ending(chat, receipt) == "completed"
    assert len(site.effects(chat, "charge")) == 1
    site.assert_sound(chat)
