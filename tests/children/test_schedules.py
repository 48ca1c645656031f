"""Schedules, with two workers that each run the drive."""

import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.children.family import APP
from tests.sockets.client import CallFailed
from tests.support import async_until, http, query, until


@pytest.fixture(scope="module")
def cluster(open_cluster):
    # A long lease, so that a crowded machine is not taken for a crash, after which a firing runs again.
    with open_cluster(APP, env={"FLUE_LEASE": 20}) as cluster:
        yield cluster.start(apis=2, workers=2)


@pytest.fixture
async def clock(cluster, clients):
    return await clients.open(cluster.conversation("clock"))


async def rings(clock, count):
    await clock.until(lambda: len(clock.states[-1]["rings"]) >= count)
    return clock.states[-1]["rings"]


async def no_plans_are_left(clock):
    async def is_empty():
        return await clock.call("plans") == []

    await async_until(is_empty)


def make_overdue(cluster, schedule, seconds):
    times = f"next_at = flue_now() - {seconds}, due_at = flue_now() - {seconds}"
    query(cluster.database_url, f"UPDATE flue_schedules SET {times} WHERE id = '{schedule['id']}'")


async def test_each_firing_runs_once(clock):
    soon = (datetime.now(UTC) + timedelta(seconds=0.3)).isoformat()
    times = [{"delay": 0}, {"delay": 0.3}, {"at": soon}, {"at": "2001-01-01T00:00+00:00"}] * 5
    await asyncio.gather(*(clock.call("plan", "ring", number, when) for number, when in enumerate(times)))
    await no_plans_are_left(clock)
    assert sorted(await rings(clock, len(times))) == list(range(len(times)))


async def test_schedules_are_listed_soonest_first_and_can_be_cancelled(cluster, clock, clients):
    later, sooner = [await clock.call("plan", "ring", {"n": 1}, {"delay": delay}) for delay in (7200, 3600)]
    assert await clock.call("plans") == [sooner, later]
    stranger = await clients.open(cluster.conversation("clock"))
    assert await stranger.call("cancel", sooner["id"]) is False
    assert [await clock.call("cancel", sooner["id"]) for _ in range(2)] == [True, False]
    assert await clock.call("plans") == [later]


@pytest.mark.parametrize("when", [{"every": 3600}, {"cron": "@daily", "timezone": "europe/paris"}], ids=str)
async def test_a_repeating_schedule_that_is_asked_for_again_stays_one(clock, when):
    payloads = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1, "b": 2}]
    first, *again = await asyncio.gather(*(clock.call("plan", "ring", each, when) for each in payloads))
    assert again == [first, first] and await clock.call("plans") == [first]
    await clock.call("plan", "ring", "another payload", when)
    assert len(await clock.call("plans")) == 2


async def test_a_key_replaces_its_schedule(clock):
    await clock.call("plan", "ring", "old", {"every": 3600, "key": "reminder"})
    other = await clock.call("plan", "ring", "other", {"delay": 9000, "key": "other"})
    new = await clock.call("plan", "ring", "new", {"delay": 7200, "key": "reminder"})
    assert await clock.call("plans") == [new, other] and new["key"] == "reminder"


async def test_a_failed_callback_has_a_record_and_can_be_retried(cluster, clients):
    instance = cluster.conversation("clock")
    clock = await clients.open(instance)
    schedule = await clock.call("plan", "crack", None, {"delay": 0})
    failed = f"SELECT id FROM flue_submissions WHERE schedule_id = '{schedule['id']}' AND outcome = 'failed'"
    ((submission_id,),) = until(lambda: query(cluster.database_url, failed))
    assert [each["reason"] for each in instance.submission(submission_id)["attempts"]] == ["internal_error"]
    retry = http.post(f"{cluster.url}/admin/submissions/{submission_id}/retry").json()
    until(lambda: instance.submission(retry)["status"] == "settled")
    assert instance.submission(retry)["outcome"] == "failed"
    assert await rings(clock, 1) == ["cracked"], "The retry does not repeat the edit."


async def test_an_interval_goes_on_after_its_callback_fails(clock):
    schedule = await clock.call("plan", "crack", None, {"every": 0.1})
    await rings(clock, 2)
    assert await clock.call("cancel", schedule["id"])


@pytest.mark.parametrize(
    "when", [{"every": 3600}, {"cron": "30 9 1 1 *", "timezone": "Asia/Kathmandu"}], ids=str
)
async def test_missed_ticks_collapse_into_one(cluster, clock, when):
    schedule = await clock.call("plan", "ring", "tick", when)
    make_overdue(cluster, schedule, 10 * 365 * 86_400)

    async def next_tick():
        moment = datetime.fromisoformat((await clock.call("plans"))[0]["next_at"])
        return moment > datetime.now(UTC) and moment

    moment = await async_until(next_tick)
    assert await rings(clock, 1) == ["tick"]
    if "cron" in when:
        assert f"{moment.astimezone(ZoneInfo('Asia/Kathmandu')):%m-%d %H:%M}" == "01-01 09:30"


@pytest.mark.parametrize(
    ("callback", "when", "error"),
    [
        ("absent", {"delay": 1}, "no callback 'absent'"),
        ("ring", {}, "exactly one"),
        ("ring", {"delay": 1, "every": 1}, "exactly one"),
        ("ring", {"delay": -1}, "`delay` must be"),
        ("ring", {"every": 0}, "`every` must be"),
        ("ring", {"at": "2040-01-01T00:00"}, "needs a time zone"),
        ("ring", {"at": "9999-12-31T23:59-12:00"}, "100 years"),
        ("ring", {"cron": "soon"}, "not a cron expression"),
        ("ring", {"cron": "* * * * *", "timezone": "Mars/Olympus"}, "not a time zone"),
    ],
)
async def test_a_bad_schedule_is_refused_with_its_cause(clock, callback, when, error):
    with pytest.raises(CallFailed, match=error):
        await clock.call("plan", callback, None, when)
    assert await clock.call("plans") == []


async def test_a_callback_is_cut_off_at_its_time_limit(cluster, clients, tmp_path):
    stopwatch = await clients.open(cluster.conversation("stopwatch"))
    schedule = await stopwatch.call("plan", "linger", str(tmp_path / "go"), {"delay": 0})
    until(
        lambda: not query(cluster.database_url, f"SELECT 1 FROM flue_schedules WHERE id = '{schedule['id']}'")
    )
    assert "ran out of time" in cluster.logs()


async def test_a_delete_cancels_a_running_callback_and_drops_the_schedules(cluster, clients, tmp_path):
    instance = cluster.conversation("clock")
    clock = await clients.open(instance)
    schedule = await clock.call("plan", "linger", str(tmp_path / "go"), {"every": 0.1})
    await rings(clock, 1)
    instance.request("DELETE")
    until((tmp_path / "go.cancelled").exists)
    assert query(cluster.database_url, f"SELECT 1 FROM flue_schedules WHERE id = '{schedule['id']}'") == []


async def test_schedules_outlive_a_crash_and_a_new_release(make_cluster, database_url, clients, tmp_path):
    cluster = make_cluster(APP, database_url=database_url, env={"FLUE_LEASE": 2}).start()
    clock = await clients.open(cluster.conversation("clock"))
    obsolete = await clock.call("plan", "retired", None, {"every": 3600})
    await clock.call("plan", "linger", str(tmp_path / "go"), {"delay": 0})
    until(lambda: query(database_url, "SELECT 1 FROM flue_steps"))
    cluster.workers[0].kill()
    (tmp_path / "go").touch()
    query(database_url, f"UPDATE flue_schedules SET due_at = 0 WHERE id = '{obsolete['id']}'")

    successor = cluster.worker(env={"NEXT_RELEASE": 1, "FLUE_LEASE": 20})
    await no_plans_are_left(clock)
    assert await rings(clock, 2) == ["began", "ended"]
    assert successor.log().count("The callback retired no longer exists") == 1


async def test_a_thawed_worker_cannot_repeat_a_callback_that_another_has_run(make_cluster, clients, tmp_path):
    cluster, marker = make_cluster(APP, env={"FLUE_LEASE": 2}).start(), tmp_path / "go"
    clock = await clients.open(cluster.conversation("clock"))
    await clock.call("plan", "ring_when_told", str(marker), {"delay": 0})
    until(lambda: list(tmp_path.glob("go.began.*")))
    cluster.workers[0].freeze()
    marker.touch()
    cluster.worker(env={"FLUE_LEASE": 20}, wait=False)
    await no_plans_are_left(clock)
    cluster.workers[0].thaw()
    until(lambda: len(list(tmp_path.glob("go.ended.*"))) == 2)
    (state,) = query(cluster.database_url, "SELECT state FROM flue_instances")[0]
    assert state == '{"rings":["rang"]}'


async def test_a_killed_callback_runs_again_beside_a_crowd_of_fast_schedules(make_cluster, clients, tmp_path):
    cluster = make_cluster(APP, env={"FLUE_LEASE": 2}).start()
    crowd, clock = [await clients.open(cluster.conversation("clock")) for _ in range(2)]
    await clock.call("plan", "linger", str(tmp_path / "go"), {"delay": 0})
    until(lambda: query(cluster.database_url, "SELECT 1 FROM flue_steps"))
    cluster.workers[0].kill()
    await crowd.call("plan_many", 1000, 0, {"every": 0.1})
    (tmp_path / "go").touch()
    cluster.worker(env={"FLUE_LEASE": 20})
    await no_plans_are_left(clock)
    assert await rings(clock, 2) == ["began", "ended"]


async def test_one_tenants_callbacks_take_slots_and_leave_some_for_messages(make_cluster, clients):
    cluster = make_cluster(APP, env={"FLUE_SLOTS": 10, "FLUE_LEASE": 20}).start()
    crowd = await clients.open(cluster.conversation("clock"))
    await crowd.call("plan_many", 45, 3000, {"delay": 0})
    until(lambda: http.get(f"{cluster.url}/admin/workers").json()["workers"][0]["slotsInUse"] == 9)
    other = cluster.conversation("probe")
    receipt = other.request(
        "POST", json={"kind": "user", "body": "hi"}, headers={"Flue-Tenant": "other"}
    ).json()
    settled = (
        f"SELECT outcome FROM flue_submissions WHERE id = '{receipt['submissionId']}' AND outcome IS NOT NULL"
    )
    assert until(lambda: query(cluster.database_url, settled))[0][0] == "completed"
