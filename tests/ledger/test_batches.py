"""Verbs that take a batch: each item gets its own result, and no item holds up another."""

import logging
from contextlib import asynccontextmanager
from dataclasses import replace

import asyncpg
import pytest

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation import settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.usage import Usage
from flue_workers.engine.dispatch.drive import drive_pass
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import effects, stream
from flue_workers.ledger.instances import expiry, instances, schedules
from flue_workers.ledger.submissions import admission, attempts, budgets, retries, settling, submissions
from flue_workers.schedule_spec import ScheduleSpec
from flue_workers.settings import Settings
from tests.ledger.conftest import AGENT, HERE
from tests.support import query

on_postgresql = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


def at(name):
    return Address.root("default", "a", name)


def request(**terms):
    return admission.AdmitRequest(agent=AGENT, message=Message("hi"), **terms)


async def claims_on(ledger, *names):
    await ledger.add_worker()
    await ledger(admission.admit_many, [(at(name), request(candidates=["w"])) for name in names], Settings())
    sent = {each.path: each.claim for each in ledger.effects if isinstance(each, effects.AttemptDue)}
    return [sent[at(name).path] for name in names]


@asynccontextmanager
async def locked(url, table, key, value):
    connection = await asyncpg.connect(url)
    try:
        await connection.execute("BEGIN")
        await connection.execute(f"SELECT FROM {table} WHERE {key} = $1 FOR UPDATE", value)
        yield
    finally:
        await connection.close()


@pytest.fixture
async def runtime(ledger, database_url, redis_url):
    runtime = Runtime(App(), Settings(database_url=database_url, redis_url=redis_url))
    yield runtime
    await runtime.close()


async def test_each_admission_of_a_batch_gets_its_own_result(ledger):
    first = await ledger.admit(idempotency_key="k")
    await ledger.admit(address=at("busy"))
    batch = [
        (HERE, request(idempotency_key="k")),
        (at("busy"), request(when_busy="reject")),
        (at("new"), request()),
        (at("new"), request()),
        (at("absent"), request(only_uid="inst_other")),
        (HERE.child("a", "child"), request()),
    ]
    repeated, refused, admitted, *left = await ledger(admission.admit_many, batch, Settings())
    assert (repeated.submission_id, repeated.deduplicated) == (first.submission_id, True)
    assert refused.type == "conversation_busy"
    assert admitted.uid == (await ledger(instances.find, at("new"))).uid
    assert left == [None] * 3 and await ledger(instances.find, at("absent")) is None


async def test_a_batch_keeps_to_the_slots_and_the_queue_limit(ledger, database_url):
    await ledger.add_worker(slots=2)
    batch = [(at(str(number)), request(candidates=["w"])) for number in range(5)]
    results = await ledger(admission.admit_many, batch, Settings(max_queued_per_tenant=1))
    assert (
        sorted(getattr(each, "type", "admitted") for each in results) == ["admitted"] * 3 + ["queue_full"] * 2
    )
    found = query(database_url, "SELECT status FROM flue_submissions ORDER BY status")
    assert [row[0] for row in found] == ["ready", "running", "running"]
    assert len(query(database_url, "SELECT uid FROM flue_instances")) == 3


async def test_work_that_no_worker_serves_does_not_stop_claims_at_admission(ledger):
    await ledger.admit(address=Address.root("default", "unserved", "x"))
    assert await claims_on(ledger, "served")


@on_postgresql
@pytest.mark.parametrize("table", ["flue_instances", "flue_submissions"])
async def test_a_locked_row_is_left_out_of_its_batch(ledger, database_url, table):
    stuck, free = claims = await claims_on(ledger, "stuck", "free")
    key = ("uid", stuck.instance) if table == "flue_instances" else ("id", stuck.submission)
    tail = settling.Tail(2, Batch(), Usage(), False)
    async with locked(database_url, table, *key):
        for verb, requests in (
            (attempts.start_many, [attempts.StartRequest(each, each.submission, 0) for each in claims]),
            (stream.append_many, [stream.Append(each, 1, "[]", None) for each in claims]),
            (
                settling.finish_many,
                [settling.SettleRequest(each, settlements.completed(""), tail) for each in claims],
            ),
        ):
            assert [result is not None for result in await ledger(verb, requests)] == [False, True]
    assert [(await ledger(submissions.get, each.submission)).status for each in (stuck, free)] == [
        "running",
        "settled",
    ]


@on_postgresql
@pytest.mark.parametrize(
    ("due", "handled"),
    [
        ("UPDATE flue_submissions SET deadline = 0", "status = 'settled'"),
        ("UPDATE flue_submissions SET resend_at = 0", "resend_at > 0"),
        ("UPDATE flue_workers SET alive_until = 0", "status = 'ready'"),
        ("UPDATE flue_submissions SET status = 'ready', worker_id = NULL", "status = 'running'"),
        ("UPDATE flue_schedules SET due_at = 0", "kind = 'callback'"),
    ],
)
async def test_a_locked_instance_does_not_hold_up_a_drive_pass(ledger, runtime, database_url, due, handled):
    stuck, free = await claims_on(ledger, "stuck", "free")
    for claim in (stuck, free):
        later = schedules.ScheduleRequest(
            id=claim.submission, callback="c", payload=None, spec=ScheduleSpec(delay=600), timeout=600
        )
        await ledger(schedules.add, claim.instance, later, 1)
    query(database_url, due)
    async with locked(database_url, "flue_instances", "uid", stuck.instance):
        await drive_pass(runtime)
    found = query(database_url, f"SELECT instance_uid FROM flue_submissions WHERE {handled}")
    assert [row[0] for row in found] == [free.instance]


async def test_a_row_that_breaks_a_drive_step_does_not_hold_up_the_others(
    ledger, runtime, database_url, caplog
):
    broken, *others = await claims_on(ledger, *"abcde")
    await ledger(attempts.start_many, [attempts.StartRequest(broken, "attempt", 0)])
    await ledger(stream.append_many, [stream.Append(broken, 1, "not JSON", None)])
    query(database_url, "UPDATE flue_submissions SET deadline = 0")
    await drive_pass(runtime)
    assert [(await ledger(submissions.get, each.submission)).outcome for each in others] == ["failed"] * 4
    assert [
        broken.submission in each.message for each in caplog.records if each.levelno == logging.ERROR
    ] == [True]


async def test_an_instance_keeps_only_its_latest_callbacks(ledger, database_url):
    uid = (await ledger.admit()).uid
    for number in range(schedules.KEPT_CALLBACKS + 21):
        now = schedules.ScheduleRequest(
            id=str(number), callback="c", payload=None, spec=ScheduleSpec(delay=0), timeout=600
        )
        await ledger(schedules.add, uid, now, 1000)
    await ledger(schedules.fire, [str(number) for number in range(1, schedules.KEPT_CALLBACKS + 21)])
    query(database_url, "UPDATE flue_submissions SET status = 'settled', settled_at = 1")
    await ledger(schedules.fire, ["0"])
    kinds = query(database_url, "SELECT kind, count(*) FROM flue_submissions GROUP BY kind ORDER BY kind")
    assert [tuple(row) for row in kinds] == [("callback", schedules.KEPT_CALLBACKS + 1), ("message", 1)]


async def test_a_retry_keeps_its_failed_callback_and_its_instance(ledger, database_url):
    uid = (await ledger.admit()).uid
    await ledger(settling.abort_submission, uid, None)
    ids = [str(number) for number in range(schedules.KEPT_CALLBACKS + 2)]
    for each in ids:
        now = schedules.ScheduleRequest(
            id=each, callback="c", payload=None, spec=ScheduleSpec(delay=0), timeout=9
        )
        await ledger(schedules.add, uid, now, 1000)
    await ledger(schedules.fire, ids[1:])
    ended = "status = 'settled', outcome = 'failed', settled_at = CAST(schedule_id AS INTEGER)"
    query(database_url, f"UPDATE flue_submissions SET {ended} WHERE kind = 'callback'")
    ((oldest,),) = query(database_url, "SELECT id FROM flue_submissions WHERE schedule_id = '1'")
    await ledger(retries.retry, await ledger(submissions.get, oldest), AGENT, None, Settings())
    await ledger(schedules.fire, ids[:1])
    assert await ledger(submissions.get, oldest)
    query(database_url, "DELETE FROM flue_schedules")
    assert not await ledger(expiry.delete_if_idle, uid, 0)


async def test_a_batch_of_charges_judges_each_by_its_own_budget(ledger):
    await ledger.add_worker()
    thrifty = App().agent("a", max_tokens=10)
    for name in "xy":
        sending = admission.AdmitRequest(agent=thrifty, message=Message("hi"), candidates=["w"])
        await ledger(admission.admit, at(name), [True], sending, Settings())
    x, y = (each.claim for each in ledger.effects if isinstance(each, effects.AttemptDue))
    spending = [(x, 9), (y, 10), (x, 9), (replace(y, fence=0), 1)]
    charges = [budgets.Charge(claim, Usage(input_tokens=tokens), True) for claim, tokens in spending]
    for _ in range(2):  # A repeat charges nothing more.
        within, spent, second, superseded = await ledger(budgets.charge_many, charges)
        assert (within.settlement, spent.settlement.outcome, second, superseded) == (
            None,
            "failed",
            None,
            None,
        )
