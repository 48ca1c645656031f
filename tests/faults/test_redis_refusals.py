"""Redis still answers, but will not do the work: it has been demoted, is full, or has an ACL."""

import re
from contextlib import suppress
from types import SimpleNamespace

import httpx2
import pytest
from celery import Celery
from kombu.exceptions import OperationalError

from flue_workers.coordination.health import acl_rules
from flue_workers.coordination.link import RedisLink
from flue_workers.pool.broker import broker_configuration
from tests.faults.site import ending, reasons
from tests.production.servers import PASSWORD, QUOTED_PASSWORD, Sentinel
from tests.support import ROOT, Proxy, RedisServer, free_port, http, until, words

[DOCUMENTED_ACL] = re.findall(r"ACL SETUSER flue on >PASSWORD (.*)", (ROOT / "docs/stores.md").read_text())


@pytest.fixture(scope="module")
def site(open_site):
    """Its processes reach Redis through an address that can move, as the user that the docs describe."""
    with open_site(env={"FLUE_LEASE": 60}) as site, Proxy(site.redis_url) as site.endpoint:
        allow(site.redis, DOCUMENTED_ACL)
        site.env["FLUE_REDIS_URL"] = site.endpoint.url.replace("//", "//flue:secret@")
        yield site.start()


def allow(server, rules):
    with server.client() as redis:
        redis.execute_command("ACL SETUSER flue resetkeys resetchannels on >secret", *rules.split())


def limit_memory(server, limit):
    with server.client() as redis:
        redis.config_set("maxmemory", limit)


def degraded(site):
    return http.get(f"{site.url}/readyz").raise_for_status().json().get("degraded", "")


def test_the_documented_acl_allows_everything(site):
    assert acl_rules(RedisLink(site.redis_url, "flue:")) == DOCUMENTED_ACL
    site.assert_sound(site.chat())
    assert site.run("doctor").exit_code == 0 and not degraded(site)
    port = free_port()
    flower = site.spawn("flower", site.app, "--port", port, env={"FLOWER_BASIC_AUTH": "me:mine"})

    def workers_in_flower():
        with suppress(httpx2.TransportError):
            return http.get(f"http://127.0.0.1:{port}/api/workers?status=1", auth=("me", "mine")).json()

    flower.wait_until(workers_in_flower, "Flower to hear from the worker")
    flower.terminate()
    with site.redis.client() as redis:
        assert redis.acl_log() == []


@pytest.mark.parametrize(
    ("spoil", "cause", "cure"),
    [
        (lambda redis: limit_memory(redis, 1), "has reached its maxmemory", "Raise maxmemory"),
        (lambda redis: allow(redis, f"{DOCUMENTED_ACL} -lpush"), "ACL that refuses LPUSH", DOCUMENTED_ACL),
        (lambda redis: allow(redis, "~flue:* &flue:* +@all"), "flue:/0.celery.pidbox", DOCUMENTED_ACL),
        (lambda redis: redis.follow(SimpleNamespace(port=free_port())), "read-only replica", "primary"),
    ],
    ids=["maxmemory", "a command", "a channel", "read-only"],
)
def test_a_refusal_is_named_and_work_goes_on_once_it_is_cured(site, spoil, cause, cure):
    chat = site.chat()
    spoil(site.redis)
    try:
        receipt = chat.send("tokens=3")
        until(lambda: cause in degraded(site), "/readyz to name the cause")
        assert 'flue_store_up{store="redis"} 0' in http.get(f"{site.url}/metrics").text
        doctor = site.run("doctor")
        assert doctor.exit_code == 1 and cause in doctor.log() and cure in doctor.log()
        until(lambda: cause in site.workers[0].log(), "the worker to name the cause")
    finally:
        site.redis.follow(None)
        limit_memory(site.redis, 0)
        allow(site.redis, DOCUMENTED_ACL)
    assert ending(chat, receipt) == "completed"
    until(lambda: not degraded(site))
    site.assert_sound(chat)


def test_work_follows_an_address_that_moves_to_a_new_primary(site, model, tag):
    running, original = site.chat(), site.redis
    receipt = running.send(f"tokens=6 hold=3 tag={tag}")
    running.wait_for_text("w2")
    with RedisServer() as successor:
        allow(successor, DOCUMENTED_ACL)
        site.endpoint.point_at(successor.url)
        original.follow(successor)
        assert site.chat().ask() == words(3)
        model.release(tag)
        assert ending(running, receipt) == "completed" and reasons(running, receipt) == ["completed"]
        original.follow(None)
        site.endpoint.point_at(original.url)
    site.assert_sound(running)


def test_work_follows_a_sentinel_failover(open_site, model, tag):
    with open_site() as site, RedisServer() as replica:
        primary = site.redis
        for server in (replica, primary):
            with server.client() as redis:
                redis.config_set("masterauth", PASSWORD)
                if server is replica:
                    redis.replicaof("127.0.0.1", primary.port)
                redis.config_set("requirepass", PASSWORD)
        with primary.client(PASSWORD) as redis:
            until(lambda: redis.info("replication").get("slave0", {}).get("state") == "online")

        with Sentinel(primary, password="watchword") as sentinel:
            # The first Sentinel is down.
            hosts = (
                f"sentinel://:{QUOTED_PASSWORD}@127.0.0.1:{port}" for port in (free_port(), sentinel.port)
            )
            url = ";".join(hosts) + "/1?master_name=main&sentinel_password=watchword"
            site.env["FLUE_REDIS_URL"] = url
            running = site.start().chat()
            receipt = running.send(f"tokens=6 hold=3 tag={tag}")
            running.wait_for_text("w2")

            primary.kill()
            assert site.chat().ask() == words(3)
            model.release(tag)
            assert ending(running, receipt) == "completed" and running.text() == words(6)

            control = Celery(set_as_current=False, **broker_configuration(url, "flue:")).control

            def ask(command):
                # A Sentinel names no primary while that is slow to answer it.
                with suppress(OperationalError):
                    return getattr(control.inspect(limit=1), command)()

            shown = f"{until(lambda: ask('stats'))} {until(lambda: ask('conf'))} {site.logs()}"
            assert not [secret for secret in (PASSWORD, QUOTED_PASSWORD, "watchword") if secret in shown]
