"""Wake-ups, through restarts of Redis."""

import asyncio
from types import SimpleNamespace

import pytest

from flue_workers.coordination.bus import Bus
from flue_workers.coordination.link import RedisLink
from tests.support import Proxy, RedisServer, free_port


@pytest.fixture
async def bus(redis_url):
    link = RedisLink(redis_url, "flue:")
    bus = Bus(link)
    yield bus
    await bus.close()
    await link.close()


async def first_heard(bus, channel, heard):
    """Publishes until something arrives, since a wake-up may be lost."""
    while heard.empty():
        bus.publish(channel, "hello")
        await asyncio.sleep(0.02)
    return heard.get_nowait()


async def test_only_channels_with_listeners_stay_subscribed(bus, redis_server):
    heard = asyncio.Queue()
    for channel in ("kept", "left", "rejoined"):
        bus.subscribe(channel, heard.put_nowait)
    assert await first_heard(bus, "left", heard) == "hello"

    bus.unsubscribe("left", heard.put_nowait)
    bus.unsubscribe("rejoined", heard.put_nowait)
    bus.subscribe("rejoined", heard.put_nowait)
    with redis_server.client() as redis:
        while "flue:left" in redis.pubsub_channels():
            await asyncio.sleep(0.02)
        assert set(redis.pubsub_channels("flue:[^e]*")) == {"flue:kept", "flue:rejoined"}


@pytest.mark.parametrize("fault", ["restart", "dropped connection"])
async def test_listeners_hear_of_a_gap_and_then_hear_again(bus, redis_server, fault):
    before, after, reconnected = asyncio.Queue(), asyncio.Queue(), asyncio.Event()
    bus.on_reconnect.append(reconnected.set)
    bus.subscribe("news", before.put_nowait)
    await first_heard(bus, "news", before)
    assert not reconnected.is_set()

    if fault == "restart":
        redis_server.restart()
    else:
        redis_server.client().client_kill_filter(_type="pubsub")
    await reconnected.wait()
    bus.subscribe("news", after.put_nowait)
    assert await first_heard(bus, "news", after) == "hello"


@pytest.mark.parametrize("fault", ["silence", "failover"])
async def test_a_connection_that_has_gone_deaf_is_replaced(redis_server, monkeypatch, fault):
    monkeypatch.setattr("flue_workers.coordination.bus._ECHO_EVERY", 0.2)
    with Proxy(redis_server.url) as proxy, RedisServer() as successor:
        link, heard, reconnected = RedisLink(proxy.url, "flue:"), asyncio.Queue(), asyncio.Event()
        bus = Bus(link)
        bus.on_reconnect.append(reconnected.set)
        bus.subscribe("news", lambda _: None)
        await bus.subscribed("news")
        if fault == "silence":
            proxy.silence()
        else:
            proxy.point_at(successor.url)
            redis_server.follow(SimpleNamespace(port=free_port()))  # So it hears nothing of its successor.
        await reconnected.wait()
        bus.subscribe("news", heard.put_nowait)
        assert await first_heard(bus, "news", heard) == "hello"
        await bus.close()
        await link.close()
