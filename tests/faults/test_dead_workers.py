"""Telling a worker that has died, or can run nothing, from one that is only silent or reconnecting."""

import sys

import psutil

from flue_workers.coordination.tasks import DRIVE_QUEUE
from flue_workers.engine import channels
from tests.faults.site import ending, reasons
from tests.support import ROOT, Proxy, until, words
from tests.support.cluster import live_workers

#: For a worker that only the death watch can find dead, since it sends one heartbeat in ten minutes.
LONG_LEASE = {"FLUE_LEASE": 3600}
GRACE = 1.5


def begin_beside_a_watcher(site, tag, env):
    """Start a reply on a worker with that environment, and then a second worker that watches it."""
    site.api(), site.worker(env=env)
    chat = site.chat()
    receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
    chat.wait_for_text("w2")
    site.worker(env={"FLUE_LEASE": 3 * GRACE})
    wait_until_watched(site)
    return chat, receipt


def wait_until_watched(site, checks=6):
    """Return once the workers are subscribed, and have since counted the subscriptions that many times."""
    names = [f"flue:{channels.presence(worker)}" for (worker,) in site.sql("SELECT id FROM flue_workers")]

    def counted():
        return redis.info("commandstats")["cmdstat_pubsub|numsub"]["calls"]

    with site.redis.client() as redis:
        until(lambda: all(count for _, count in redis.pubsub_numsub(*names)))
        before = counted()
        until(lambda: counted() >= before + checks)


def test_a_dead_workers_reply_goes_on_without_waiting_for_its_lease(own_site, database_url, tag):
    site = own_site
    site.database_url = site.env["FLUE_DATABASE_URL"] = database_url
    chat, receipt = begin_beside_a_watcher(site, tag, LONG_LEASE)
    with site.redis.client() as redis:
        redis.set("flue:drive", "running")  # As a worker leaves it that dies in the middle of a pass.
    site.workers[0].kill(group=False)

    assert ending(chat, receipt) == "completed"
    assert reasons(chat, receipt) == ["worker_lost", "completed"] and chat.text() == words(6)
    site.assert_sound(chat)


def test_a_silent_worker_keeps_its_lease_even_through_a_restart_of_redis(own_site, model, tag):
    site = own_site
    chat, receipt = begin_beside_a_watcher(site, tag, LONG_LEASE)
    site.workers[0].freeze()
    outlast_grace(site)
    site.redis.restart()
    outlast_grace(site)
    site.workers[0].thaw()

    model.release(tag)
    assert ending(chat, receipt) == "completed" and reasons(chat, receipt) == ["completed"]


def test_a_worker_that_reconnects_or_still_sends_heartbeats_is_not_dead(own_site, model, tag):
    site = own_site
    with Proxy(site.redis_url) as to_redis, Proxy(site.database_url) as to_ledger:
        env = {"FLUE_REDIS_URL": to_redis.url, "FLUE_DATABASE_URL": to_ledger.url}
        chat, receipt = begin_beside_a_watcher(site, tag, env)

        to_ledger.cut()
        to_redis.drop_connections()
        outlast_grace(site)
        to_ledger.restore()
        wait_until_watched(site)
        to_redis.cut()
        outlast_grace(site)
        to_redis.restore()

        model.release(tag)
        assert ending(chat, receipt) == "completed" and reasons(chat, receipt) == ["completed"]


def outlast_grace(site):
    """Return once the watcher's heartbeats have spanned well over its grace period."""
    latest = "SELECT alive_until FROM flue_workers ORDER BY started_at DESC LIMIT 1"
    [(began,)] = site.sql(latest)
    until(lambda: site.sql(latest)[0][0] > began + GRACE + 1)


def test_a_worker_whose_processes_cannot_start_takes_no_work_and_is_unhealthy(own_site):
    site, broken = own_site, own_site.directory / "broken-release"

    def is_healthy():
        return site.run(ROOT / "ops/health.py", "worker", program=sys.executable).exit_code == 0

    site.api()
    worker = site.worker(env={"FAILS_TO_IMPORT_IF": broken})
    assert is_healthy()
    broken.touch()
    [zygote] = psutil.Process(worker.pid).children()
    for child in zygote.children():
        child.kill()
    until(lambda: live_workers(site.url) == 0, "the worker to stop taking work")
    assert not is_healthy()

    chat = site.chat()
    receipt = chat.send()
    assert site.sql("SELECT status FROM flue_submissions") == [("ready",)]
    with site.redis.client() as redis:
        until(lambda: redis.llen(f"flue:{DRIVE_QUEUE}"), "a drive to be left for other workers")
    broken.unlink()
    assert ending(chat, receipt) == "completed" and is_healthy()
    site.assert_sound(chat)
