"""What each process gathers, and what a scrape makes of it."""

import pytest
from redis import Redis
from websockets.sync.client import connect

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation.inputs import Message
from flue_workers.engine.monitoring.exposition import scrape
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Superseded
from flue_workers.ledger import migrations, stream
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import admission, fence
from flue_workers.settings import Settings
from tests.monitoring.operating import samples
from tests.support import async_until, http, until


@pytest.fixture
async def replicas(sqlite_url, redis_url):
    pair = [Runtime(App(), Settings(database_url=sqlite_url, redis_url=redis_url)) for _ in range(2)]
    await migrations.migrate(pair[0].ledger)
    yield pair
    for each in pair:
        await each.close()


async def shows(runtime, line):
    async def has_line():
        return line in (await scrape(runtime)).decode().splitlines()

    await async_until(has_line, line)


async def test_fenced_writes_add_up_across_processes(replicas):
    sending = admission.AdmitRequest(agent=App().agent("clerk"), message=Message("hi"))
    address = Address.root("acme", "clerk", "one")
    admitted = await replicas[0].write(admission.admit, address, [True], sending, Settings())
    for runtime in replicas:
        with pytest.raises(Superseded):
            await runtime.write_with_retry(
                fence.alone,
                stream.append_many,
                stream.Append(Claim(sending.id, admitted.uid, 7), 1, "[]", None),
            )
    await shows(replicas[0], "flue_fenced_writes_total 2.0")


async def test_socket_counts_add_up_expire_by_themselves_and_outlive_an_emptied_redis(replicas, redis_server):
    first, second = (each.socket_census for each in replicas)
    with first.counting("inst_a"), first.counting("inst_b"):
        with second.counting("inst_a"):
            await shows(replicas[0], "flue_sockets 3.0")
        await shows(replicas[0], "flue_sockets 2.0")
        redis_server.flush()

        async def is_restored():
            return await second.of_instances(["inst_a", "inst_b"]) == {"inst_a": 1, "inst_b": 1}

        await async_until(is_restored)
        with Redis.from_url(redis_server.url) as redis:
            assert {redis.ttl(key) > 0 for key in redis.scan_iter()} == {True}


async def test_a_scrape_without_redis_still_has_the_ledgers_figures(replicas, redis_server):
    redis_server.kill()
    await shows(replicas[0], 'flue_store_up{store="redis"} 0.0')
    await shows(replicas[0], "flue_workers 0.0")


def test_metrics_need_the_operator_and_show_backlog_and_sockets(cluster, tenant):
    assert (
        http.get(f"{cluster.url}/metrics", headers={"Authorization": f"Bearer {tenant.token}"}).status_code
        == 403
    )
    waiting = tenant.chat("unserved")
    waiting.send("hello")
    now = samples(cluster.url)
    assert now['flue_submissions{agent="unserved",status="queued"}'] == 1
    assert now['flue_oldest_queued_seconds{agent="unserved"}'] > 0
    assert (now['flue_agent_workers{agent="unserved"}'], now['flue_agent_workers{agent="clerk"}']) == (0, 1)
    waiting.abort()
    with connect(f"ws{tenant.chat('board').url[4:]}?token={tenant.token}", proxy=None) as socket:
        socket.recv()
        until(lambda: samples(cluster.url)["flue_sockets"] == 1)
        (board,) = tenant.get("instances", agent="board")["instances"]
        assert tenant.get(f"instances/{board['uid']}")["sockets"] == 1
    until(lambda: samples(cluster.url)["flue_sockets"] == 0)
