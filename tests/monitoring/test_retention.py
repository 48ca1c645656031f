"""Nothing of a user's goes unless retention is on, and bookkeeping stays bounded either way."""

from contextlib import AsyncExitStack

import pytest
from redis import Redis

from flue_workers import App, Principal
from flue_workers.address import Address
from flue_workers.conversation.inputs import Message
from flue_workers.engine.dispatch import retention
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import migrations
from flue_workers.ledger.cluster import keys
from flue_workers.ledger.instances import expiry, instances, schedules
from flue_workers.ledger.submissions import admission, fence, settling
from flue_workers.schedule_spec import ScheduleSpec
from flue_workers.settings import Settings
from tests.support import async_until, query, until

AGENT = App().agent("clerk")
DAY = 86_400


@pytest.fixture
async def make_runtime(database_url, redis_url):
    async with AsyncExitStack() as stack:

        async def make(**settings):
            runtime = Runtime(App(), Settings(database_url=database_url, redis_url=redis_url, **settings))
            stack.push_async_callback(runtime.close)
            await migrations.migrate(runtime.ledger)
            return runtime

        yield make


async def create(runtime, *names):
    address = Address.parse("acme", "/agents/clerk/" + "/sub/clerk/".join(names))
    return (await runtime.write(instances.reach, address, [True] * len(names), max_children=10))[0]


async def send(runtime, instance):
    sending = admission.AdmitRequest(agent=AGENT, message=Message("hi"))
    await runtime.write(lambda tx: admission.admit_to(tx, fence.hold(tx, instance.uid), sending, Settings()))


def grow_old(url):
    query(
        url,
        f"UPDATE flue_instances SET created_at = created_at - {3 * DAY}, active_at = active_at - {3 * DAY}",
    )


def roots(url):
    rows = query(url, "SELECT path FROM flue_instances WHERE parent_uid IS NULL")
    return {path.rpartition("/")[2] for (path,) in rows}


async def test_only_trees_that_are_idle_throughout_are_deleted(make_runtime, database_url):
    runtime = await make_runtime(retention_days=2)
    child = {
        name: await create(runtime, name, "child") for name in ("idle", "busy", "planned", "active", "open")
    }
    for name in ("idle", "busy"):
        await send(runtime, child[name])
    await runtime.write(settling.abort_submission, child["idle"].uid, None)
    await runtime.write(
        schedules.add,
        child["planned"].uid,
        schedules.ScheduleRequest(
            id="s", callback="remind", payload=None, spec=ScheduleSpec(delay=DAY), timeout=1
        ),
        9,
    )
    grow_old(database_url)
    await create(runtime, "young")
    await send(runtime, child["active"])
    await runtime.write(settling.abort_submission, child["active"].uid, None)
    with runtime.socket_census.counting(child["open"].uid):
        await async_until(runtime.socket_census.total)
        assert not await runtime.retention.sweep()
    assert roots(database_url) == {"busy", "planned", "active", "open", "young"}
    assert await runtime.read(instances.get, child["idle"].uid) is None


async def test_a_tree_that_wakes_after_it_was_picked_is_kept(make_runtime, database_url):
    runtime = await make_runtime(retention_days=2)
    child = await create(runtime, "top", "child")
    grow_old(database_url)
    assert await runtime.read(expiry.idle_tree, child.parent_uid, 2 * DAY)
    await send(runtime, child)
    assert not await runtime.write(expiry.delete_if_idle, child.parent_uid, 2 * DAY)


async def test_each_sweep_is_bounded_and_kept_trees_do_not_hide_later_ones(
    make_runtime, database_url, monkeypatch
):
    monkeypatch.setattr(retention, "MOST_ROWS", 3)
    monkeypatch.setattr(retention, "MOST_TREES", 2)
    runtime, kept = await make_runtime(retention_days=2), {f"kept{n}" for n in range(4)}
    for name in kept:
        await send(runtime, await create(runtime, name))
    for n in range(5):
        await create(runtime, f"idle{n}")
    grow_old(database_url)
    has_more = True
    while has_more:
        before, has_more = roots(database_url), await runtime.retention.sweep()
        assert len(before - roots(database_url)) <= 2
    assert roots(database_url) == kept


async def test_by_default_only_bookkeeping_is_cleared(make_runtime, database_url):
    runtime = await make_runtime()
    await create(runtime, "ancient")
    grow_old(database_url)
    grant = Principal(tenant="acme", scope="/agents/clerk/ancient")
    key, _ = await runtime.write(keys.create_key, "acme")
    valid, _ = await runtime.write(keys.create_token, grant, DAY, None)
    await runtime.write(keys.create_token, grant, -1, None)
    query(database_url, f"INSERT INTO flue_tenant_turns VALUES ('gone', 0), ('here', {key.created_at})")
    today = int(key.created_at // DAY)
    shards = ", ".join(f"('acme', {day}, 'clerk', {shard}, 5)" for day in (1, today) for shard in range(3))
    query(database_url, f"INSERT INTO flue_usage (tenant, day, agent, shard, requests) VALUES {shards}")
    await runtime.retention.sweep()
    usage = query(database_url, "SELECT day, requests FROM flue_usage ORDER BY day")
    assert usage == [(1, 15), *[(today, 5)] * 3]
    assert roots(database_url) == {"ancient"}
    assert set(query(database_url, "SELECT id FROM flue_api_keys")) == {(key.id,), (valid.id,)}
    assert query(database_url, "SELECT tenant FROM flue_tenant_turns") == [("here",)]


def test_workers_apply_retention_and_leave_no_row_or_lasting_key_behind(make_cluster):
    cluster = make_cluster(env={"FLUE_RETENTION_DAYS": 1 / DAY}).start(workers=3)
    for _ in range(3):
        cluster.conversation().send("hello")
    until(lambda: query(cluster.database_url, "SELECT count(*) FROM flue_instances") == [(0,)])
    assert query(cluster.database_url, "SELECT sum(requests) FROM flue_usage") == [(3,)]
    ids = [worker_id for (worker_id,) in query(cluster.database_url, "SELECT id FROM flue_workers")]
    cluster.workers[0].kill()
    cluster.workers[1].terminate()
    cluster.workers[1].wait()

    def only_one_is_remembered():
        # A silent worker's row is kept for a while, so make its silence long.
        query(cluster.database_url, "UPDATE flue_workers SET alive_until = 0 WHERE alive_until < flue_now()")
        rows = query(cluster.database_url, "SELECT id FROM flue_workers")
        return rows[0][0] if len(rows) == 1 else None

    departed = set(ids) - {until(only_one_is_remembered)}
    with Redis.from_url(cluster.redis_url, decode_responses=True) as redis:

        def leftovers():
            lasting = [key for key in redis.scan_iter() if redis.ttl(key) == -1]
            members = [each for key in lasting if redis.type(key) == "set" for each in redis.smembers(key)]
            return [
                each
                for each in lasting + members
                if any(mark in each for mark in (*departed, "inst_", "sub_"))
            ]

        until(lambda: not leftovers(), "the keys of what has gone to go too")
