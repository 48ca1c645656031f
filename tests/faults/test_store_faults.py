"""Redis and PostgreSQL go away, forget things, or lose their answers."""

import asyncio
import os
import time

import pytest

from flue_workers.coordination.link import RedisLink
from flue_workers.coordination.tasks import ATTEMPT, Tasks, worker_queue
from tests.faults.site import call, ending, reasons, streamed_text
from tests.support import PostgresServer, Proxy, until, words

#: Longer than the default lease. Set it to 30 for the full outage.
OUTAGE = float(os.environ.get("REDIS_OUTAGE_SECONDS", 4))


def renewals(site):
    return site.sql("SELECT max(alive_until) FROM flue_workers")[0][0]


def outlast(site, seconds):
    """Return once a worker's heartbeats have spanned that long."""
    began = renewals(site)
    until(lambda: renewals(site) > began + seconds, timeout=seconds + 60)


@pytest.mark.parametrize(("fail", "mend"), [("kill", "start"), ("freeze", "thaw")])
def test_work_carries_on_through_a_redis_outage(own_site, model, tag, fail, mend):
    site = own_site.start()
    running, finishing, aborted, queued = (site.chat("fragile") for _ in range(4))
    receipts = {
        running: running.send(f"tokens=6 hold=3 tag={tag}"),
        finishing: finishing.send(f"tokens=6 hold=3 tag={tag}-early"),
        aborted: aborted.send(f"hold=1 tag={tag}-never"),
    }
    for chat in receipts:
        chat.wait_for_text("w0")

    getattr(site.redis, fail)()
    receipts[queued] = queued.send("tokens=6")
    model.release(f"{tag}-early")
    assert aborted.abort()
    assert ending(finishing, receipts[finishing]) == "completed"
    assert ending(aborted, receipts.pop(aborted)) == "submission_aborted"
    outlast(site, OUTAGE)
    getattr(site.redis, mend)()

    assert ending(queued, receipts[queued]) == "completed"
    model.release(tag)
    for chat, receipt in receipts.items():
        assert ending(chat, receipt) == "completed"
        assert reasons(chat, receipt) == ["completed"]
        assert chat.text() == words(6)
    site.assert_sound(*receipts, aborted)


def test_a_flush_restarts_nothing_and_the_lock_comes_back(site, model, tag):
    chat = site.chat()
    receipt = chat.send(f"tokens=6 hold=3 tag={tag}")
    chat.wait_for_text("w2")
    locks = site.redis.keys("flue:claim:*")
    site.redis.flush()
    until(lambda: site.redis.keys("flue:claim:*") == locks)
    assert site.chat().ask() == words(3)
    model.release(tag)
    assert ending(chat, receipt) == "completed"
    assert reasons(chat, receipt) == ["completed"]
    site.assert_sound(chat)


def test_a_lost_message_is_sent_again(site):
    chats = [site.chat("fragile") for _ in range(3)]
    site.workers[0].freeze()
    # A read that the worker had already begun takes one message. The others stay on the list.
    receipts = [chat.send(call("charge")) for chat in chats]
    until(lambda: site.redis.keys("*worker.*"))
    site.redis.flush()
    site.workers[0].thaw()
    for chat, receipt in zip(chats, receipts, strict=True):
        assert ending(chat, receipt) == "completed"
        assert len(site.effects(chat, "charge")) == 1
    site.assert_sound(*chats)


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_message_delivered_twice_runs_once(site, has_lock):
    chat = site.chat("fragile")
    receipt = chat.send(call("charge", gate="end"))
    site.wait_for(chat, "charge")
    [(worker, task_id)] = site.sql(
        "SELECT worker_id, task_id FROM flue_submissions JOIN flue_attempts ON submission_id = id "
        "WHERE ended_at IS NULL"
    )
    claim = {"submission": receipt["submissionId"], "instance": receipt["uid"], "fence": 1}

    async def send_copies():
        link = RedisLink(site.redis_url, "flue:")
        tasks = Tasks(link)
        if not has_lock:
            link.post("FLUSHALL")
        # Under another id, the copy gets past the pool's own check.
        for copy_id in (task_id, f"{task_id}-copy"):
            tasks.send(ATTEMPT, copy_id, worker_queue(worker), claim)
        await link.close()

    def deliver_again():
        asyncio.run(send_copies())
        assert site.chat().ask() == words(3)  # Its message comes after the copies.

    deliver_again()
    site.open(chat, "end")
    assert ending(chat, receipt) == "completed"
    deliver_again()
    assert reasons(chat, receipt) == ["completed"]
    assert len(site.effects(chat, "charge")) == 1
    site.assert_sound(chat)


def test_work_goes_round_a_worker_that_cannot_reach_redis(own_site):
    with Proxy(own_site.redis_url) as proxy:
        site = own_site.start()
        site.worker(env={"FLUE_REDIS_URL": proxy.url})
        proxy.cut()
        chats = [site.chat("fragile") for _ in range(6)]
        receipts = [chat.send(call("charge", gate="end")) for chat in chats]
        for chat, receipt in zip(chats, receipts, strict=True):
            site.open(chat, "end")
            assert ending(chat, receipt) == "completed"

        site.workers[0].terminate()
        proxy.restore()
        site.assert_sound(*chats)


def test_work_carries_on_through_a_postgresql_crash(open_site, model, tag):
    with PostgresServer() as postgres, open_site(database_url=postgres.create_database()) as site:
        talker, buyer, refused = site.start().chat(), site.chat(), site.chat()
        talking, buying = talker.send(f"tokens=6 hold=3 tag={tag}"), buyer.send(call("charge", gate="end"))
        talker.wait_for_text("w2")
        site.wait_for(buyer, "charge")

        postgres.kill()
        model.release(tag)
        site.open(buyer, "end")
        response = refused.post()
        assert response.status_code == 503 and int(response.headers["Retry-After"]) > 0
        time.sleep(4)  # The outage itself, which must outlast the lease.
        postgres.start()

        assert ending(talker, talking) == ending(buyer, buying) == "completed"
        assert reasons(talker, talking) == reasons(buyer, buying) == ["completed"]
        assert talker.text() == streamed_text(talker) == words(6)
        assert buyer.tools()[0]["output"] == "charged" and len(site.effects(buyer, "charge")) == 1
        assert refused.request("GET").status_code == 404
        site.assert_sound(talker, buyer, refused)


def test_replies_survive_dropped_database_connections(site, postgres_server):
    chats = [site.chat("fragile") for _ in range(5)]
    receipts = [chat.send(f"{call('charge')} rounds=5 tokens=50 pace_ms=20") for chat in chats]
    for _ in range(15):
        postgres_server.drop_connections(site.database_url)
        time.sleep(0.05)
    for chat, receipt in zip(chats, receipts, strict=True):
        assert ending(chat, receipt) == "completed"
        assert chat.text() == streamed_text(chat) == words(50)
        assert [part["output"] for part in chat.tools()] == ["charged"] * 5
        assert len(site.effects(chat, "charge")) == 5
    site.assert_sound(*chats)


def test_clocks_that_differ_by_minutes_change_nothing(own_site, model, tag):
    site = own_site
    site.api(env={"CLOCK_SKEW": 300})
    slow = site.worker(env={"CLOCK_SKEW": -600})
    chat = site.chat()
    receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
    chat.wait_for_text("w2")
    site.worker(env={"CLOCK_SKEW": 7200})
    outlast(site, 1)
    assert reasons(chat, receipt) == [None]

    slow.kill()
    late = site.chat("hasty")
    assert ending(late, late.send("stall=1")) == "submission_timeout"
    assert ending(chat, receipt) == "completed"
    assert reasons(chat, receipt) == ["worker_lost", "completed"]
    assert chat.text() == words(6)
    site.assert_sound(chat, late)
