"""Sockets while Redis, the ledger or their replica goes away."""

import pytest

from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.instances import socket_clients
from tests.sockets.client import DELETED
from tests.support import Proxy, query

APP = "tests.sockets.socket_app:app"


@pytest.mark.parametrize("outage", ["kill", "freeze"])
async def test_sockets_work_and_deletes_hold_while_redis_is_down(make_cluster, redis_server, clients, outage):
    cluster = make_cluster(APP).start(apis=2, workers=0)
    room, team, far = cluster.conversation("ChatRoom"), cluster.conversation("team"), cluster.apis[1]
    near, distant = await clients.open(room), await clients.open(room.via(far))
    parent = await clients.open(team)
    talker, silent = [await clients.open(team.child("member", "a").child("member", n).via(far)) for n in "bc"]
    getattr(redis_server, outage)()

    await near.call("shout", "still here")
    assert await near.call("increment") == 1
    assert (near.plain, near.states[-1]) == (["still here"], {"count": 1})
    await distant.reaches({"count": 1})
    assert (await clients.open(room.via(far))).states == [{"count": 1}]

    await parent.call("remove", "a")
    await talker.set_state({"count": 7})
    await talker.begin("spawn", "x")
    await talker.send("straggler")
    assert [await talker.closed(), await silent.closed()] == [DELETED, DELETED]
    assert talker.plain == parent.plain == []
    assert query(cluster.database_url, "SELECT agent, state FROM flue_instances ORDER BY created_at") == [
        ("ChatRoom", '{"count":1}'),
        ("team", None),
    ]


async def test_clients_resume_on_another_replica_when_theirs_stops(make_cluster, clients):
    cluster = make_cluster(APP).start(apis=3, workers=0)
    room, (drained, killed, survivor) = cluster.conversation("ChatRoom"), cluster.apis
    watcher = await clients.open(room.via(survivor))
    first = await clients.open(room.via(drained), pk="ada", **{"as": "counted"})
    drained.terminate()
    assert (await first.closed())[0] == 1012
    await watcher.until(lambda: watcher.plain == ["left ada"])
    assert "Traceback" not in drained.log()

    second = await clients.open(room.via(killed), pk="ada")
    killed.kill()
    await second.closed()
    assert await watcher.call("increment") == 2
    assert (await clients.open(room.via(survivor), pk="ada")).states == [{"count": 2}]


async def test_a_ledger_outage_refuses_nobody_for_good(make_cluster, postgres_url, clients):
    with Proxy(postgres_url) as proxy:
        room = make_cluster(APP, database_url=proxy.url).start(workers=0).conversation("ChatRoom")
        idle, busy = await clients.open(room), await clients.open(room)
        proxy.cut()
        await busy.begin("increment")
        assert (await busy.closed())[0] == await clients.refusal(room) == 1013
        proxy.restore()
        assert await (await clients.open(room, pk=busy.pk)).call("increment") == 1
        await idle.reaches({"count": 1})


async def test_renewing_keeps_an_open_sockets_visit_recent(make_cluster, database_url, clients):
    room = make_cluster(APP, database_url=database_url).start(workers=0).conversation("ChatRoom")
    staying, _ = await clients.open(room), await clients.open(room)
    uid = await staying.call("uid")
    query(database_url, "UPDATE flue_visits SET seen_at = 0")
    ledger = open_database(database_url)
    await ledger.write(lambda tx: socket_clients.renew(tx, [uid], [staying.pk]))
    await ledger.close()
    assert query(database_url, "SELECT count(*) FROM flue_visits WHERE seen_at > 0") == [(1,)]
