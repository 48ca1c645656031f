"""PostgreSQL fails over, or a network fault leaves connections that look open and are of no use."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import asyncpg
import pytest
from sqlalchemy import column, func, literal_column, select, table

from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.db import postgresql
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.query import Query
from tests.faults.site import call, ending, reasons
from tests.support import PostgresServer, Proxy, http, query, until, words

_PID = Query(select(func.pg_backend_pid().label("pid"), func.pg_sleep(0.05)))


async def sessions(database, count):
    found = await asyncio.gather(*(database.read(lambda tx: tx.row(_PID)["pid"]) for _ in range(count)))
    return set(found)


async def test_one_silent_connection_has_them_all_replaced(postgres_url, monkeypatch):
    monkeypatch.setattr(postgresql, "_FIRST_PATIENCE", 1)
    with Proxy(postgres_url) as proxy:
        database = open_database(proxy.url, connections=6)
        silent = await sessions(database, 6)
        proxy.silence()
        assert not await sessions(database, 1) & silent
        # Now that waiting would be for ever, the other five must be passed over untried.
        monkeypatch.setattr(postgresql, "_FIRST_PATIENCE", 600)
        assert len(await sessions(database, 6) - silent) == 6
        await database.close()


async def test_a_verb_that_is_merely_slow_gets_its_time(postgres_url, monkeypatch):
    monkeypatch.setattr(postgresql, "_FIRST_PATIENCE", 0.01)
    database = open_database(postgres_url)
    assert await database.write(lambda tx: tx.row(_PID)["pid"])
    monkeypatch.setattr(postgresql, "_FULL_PATIENCE", 0.02)
    with pytest.raises(LedgerUnavailable, match="no answer"):
        await database.write(lambda tx: tx.row(_PID)["pid"])
    await database.close()


async def test_statements_that_were_given_up_on_do_not_pile_up_on_the_server(postgres_url, monkeypatch):
    monkeypatch.setattr(postgresql, "_FIRST_PATIENCE", 0.1)
    monkeypatch.setattr(postgresql, "_FULL_PATIENCE", 0.2)
    holder, database = await asyncpg.connect(postgres_url), open_database(postgres_url)
    await holder.execute("SELECT pg_advisory_lock(1)")
    for run in (database.read, database.write):
        with pytest.raises(LedgerUnavailable, match="no answer"):
            await run(lambda tx: tx.row(Query(select(func.pg_advisory_xact_lock(literal_column("1"))))))
    while await holder.fetchval("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"):
        await asyncio.sleep(0.02)
    await holder.close()
    await database.close()


async def test_a_commit_that_no_standby_has_confirmed_stays_unseen(monkeypatch):
    monkeypatch.setattr(postgresql, "_FIRST_PATIENCE", 1)
    with PostgresServer() as primary:
        query(primary.url(), "CREATE TABLE notes (note int)")
        primary.standby().close()
        database, insert = open_database(primary.url()), table("notes", column("note")).insert()
        with pytest.raises(LedgerUnavailable, match="no answer"):
            await database.write(lambda tx: tx.rows(Query(insert.values(note=literal_column("1")))))
        await database.close()
        assert query(primary.url(), "SELECT count(*) FROM notes") == [(0,)]
        assert query(primary.url(), "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")


def test_work_goes_on_when_open_connections_go_silent(own_site, model, tag):
    with Proxy(own_site.database_url) as proxy:
        own_site.env["FLUE_DATABASE_URL"] = proxy.url
        site = own_site.start()
        running = site.chat()
        receipt = running.send(f"tokens=6 hold=3 tag={tag}")
        running.wait_for_text("w2")
        proxy.silence()
        model.release(tag)
        assert site.chat().ask() == words(3)
        assert ending(running, receipt) == "completed" and reasons(running, receipt) == ["completed"]
        site.assert_sound(running)


def test_sessions_leave_a_read_only_server_and_a_promoted_standby_has_lost_nothing(open_site):
    with PostgresServer() as primary, ExitStack() as stack:
        url = primary.create_database()
        stack.callback((standby := primary.standby()).close)
        proxy = stack.enter_context(Proxy(url))
        site = stack.enter_context(open_site(database_url=proxy.url)).start()

        def readiness():
            return http.get(f"{site.url}/readyz").status_code

        def converse(chat):
            for number in range(4):
                body = f"{call('charge')} tokens=10 pace_ms=20"
                options = {"idempotencyKey": str(number), "whenBusy": "queue"}
                until(lambda: chat.post(body, **options).status_code == 202)  # noqa: B023

        chats = [site.chat("fragile") for _ in range(6)]
        with ThreadPoolExecutor(len(chats)) as users:
            talking = users.map(converse, chats)
            site.wait_for(chats[0], "charge")
            primary.set_read_only(True)
            assert readiness() == 503 and site.chat().post().status_code == 503
            primary.set_read_only(False)
            until(lambda: readiness() == 200)

            site.wait_for(chats[0], "charge", 2)
            proxy.point_at(standby.url())
            primary.kill()
            assert readiness() == 503
            standby.promote()
            list(talking)

        for chat in chats:
            until(lambda chat=chat: len(chat.history()["settlements"]) == 4)
            assert {each["outcome"] for each in chat.history()["settlements"]} == {"completed"}
            assert len(site.effects(chat, "charge")) == 4
        site.assert_sound(*chats)


def test_a_worker_that_alone_has_lost_postgresql_gives_up_its_work(own_site, model, tag):
    with Proxy(own_site.database_url) as proxy:
        site = own_site
        site.api(), site.worker(env={"FLUE_DATABASE_URL": proxy.url})
        chat = site.chat()
        receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
        chat.wait_for_text("w2")
        site.worker()
        proxy.cut()
        assert ending(chat, receipt) == "completed"
        assert reasons(chat, receipt) == ["worker_lost", "completed"] and chat.text() == words(6)
        site.assert_sound(chat)
