"""The one-statement verbs write what the general ones write, or nothing."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from dataclasses import replace

import asyncpg
import pytest
from sqlalchemy import select, text

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation import chunks, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import effects, schema, stream
from flue_workers.ledger.db.transaction import Query
from flue_workers.ledger.express import admission as express
from flue_workers.ledger.express.finish import SettleRequest, finish_many
from flue_workers.ledger.express.start import StartRequest, start_many
from flue_workers.ledger.instances import deletion
from flue_workers.ledger.submissions import admission, attempts, claims, recovery, settling
from flue_workers.settings import Settings
from tests.ledger.conftest import AGENT, HERE

THERE = Address.root("other tenant", "a", "there")
DONE = settlements.completed("done")
TABLES = (schema.instances, schema.submissions, schema.attempts, schema.batches)
TOTALS = text("""
    SELECT tenant, day, agent, sum(requests)::int AS requests, sum(input_tokens)::int AS input_tokens,
        sum(output_tokens)::int AS output_tokens, sum(unpriced_requests)::int AS unpriced, sum(cost) AS cost
    FROM flue_usage GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
""")
STOPPED_CLOCK = "CREATE OR REPLACE FUNCTION flue_now() RETURNS float8 LANGUAGE sql AS 'SELECT 1e6::float8'"
# A statement's trigger fires once it has its snapshot, and before it locks any row.
PAUSE = """
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF current_query() ~ '^\\s*WITH (held|worker)' THEN PERFORM pg_advisory_xact_lock(1); END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER pause BEFORE INSERT OR UPDATE ON flue_instances EXECUTE FUNCTION pause();
CREATE TRIGGER pause BEFORE INSERT OR UPDATE ON flue_submissions EXECUTE FUNCTION pause();
SELECT pg_advisory_lock(1);
"""
PAUSED = "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


@pytest.fixture
def database_url(postgres_url):
    return postgres_url


def sending(**terms):
    return admission.AdmitRequest(**{"agent": AGENT, "message": Message("hi"), "candidates": ["w"]} | terms)


def admit(tx, address, sent, **limits):
    return express.admit(tx, address, sent, Settings(**limits))


def tail(started, spent=None):
    batch = Batch([chunks.message_started("reply", started.submission.id)], [{"type": "answered"}])
    return settling.Tail(started.head + 1, batch, spent or Usage(), spent is not None)


def finishing(claim, started, spent=None):
    return SettleRequest(claim, started.instance, started.submission, DONE, tail(started, spent))


async def claimed(ledger, address=HERE, **terms):
    await ledger.add_worker()
    await ledger.admit(address=address, candidates=["w"], **terms)
    return ledger.last(effects.AttemptDue).claim


async def running(ledger, address=HERE, **terms):
    claim = await claimed(ledger, address, **terms)
    return finishing(claim, await ledger(attempts.start, claim, "run", 0))


async def settle(ledger, done):
    await ledger(settling.finish, done.claim, DONE, done.tail)


async def everything(ledger):
    def dump(tx):
        queries = [*(select(table).order_by(*table.primary_key) for table in TABLES), TOTALS]
        return [[dict(row) for row in tx.rows(Query(query))] for query in queries]

    return await ledger(dump)


@asynccontextmanager
async def overtaken(ledger, url, *call):
    """The body commits after the statement has seen the tables, and before it takes its locks."""
    holder = await asyncpg.connect(url)
    await holder.execute(PAUSE)
    statement = asyncio.create_task(ledger(*call))
    while not await holder.fetchval(PAUSED):
        assert not statement.done()
    try:
        yield
        before = await everything(ledger)
    finally:
        await holder.close()
    assert await statement in (None, [None])
    assert await everything(ledger) == before


async def test_both_ways_leave_the_same_rows_results_and_effects(ledger):
    limited = App().agent("a", timeout=7.5, max_attempts=3, abort_grace=2, max_tokens=900, max_cost=0.5)
    turns = [
        (HERE, sending(initial_data={"plan": "\0"}, traceparent="00-1"), Usage(2, 30, 4, 0.25, 1)),
        (HERE, sending(agent=limited, idempotency_key="k", when_busy="queue"), Usage(1, 5, 6, 0.5, 0)),
        (THERE, sending(message=Message("\ud800", signal={"type": "tick"})), None),
        (THERE, sending(candidates=[]), None),
        (Address.root("default", "a", "unclaimed"), sending(candidates=[]), None),
    ]

    async def drive_if_unclaimed(sent):
        for backlog in await ledger(claims.backlogs):
            assert not sent.candidates
            await ledger(claims.claim_oldest, backlog, ["w"])

    async def generally(address, sent, spent):
        admitted = await ledger(admission.admit, address, [True], sent, Settings())
        yield admitted
        yield await drive_if_unclaimed(sent)
        claim = ledger.last(effects.AttemptDue).claim
        yield (started := await ledger(attempts.start, claim, "run", 0))
        yield await ledger(settling.finish, claim, DONE, tail(started, spent))

    async def by_express(address, sent, spent):
        yield await ledger(admit, address, sent)
        yield await drive_if_unclaimed(sent)
        claim = ledger.last(effects.AttemptDue).claim
        yield (started := (await ledger(start_many, [StartRequest(claim, "run", 0)]))[0])
        yield (await ledger(finish_many, [finishing(claim, started, spent)]))[0]

    async def story(way):
        for table in ("flue_instances", "flue_usage"):
            await ledger(lambda tx, table=table: tx.rows(Query(text(f"DELETE FROM {table}"))))
        ledger.effects.clear()
        steps = [[repr(result), await everything(ledger)] for turn in turns async for result in way(*turn)]
        told = [
            (type(each), each.submission) if isinstance(each, effects.Settled) else each
            for each in ledger.effects
        ]
        told = json.dumps([steps, [*map(repr, told)]], indent=0)
        for row in (await everything(ledger))[0]:
            told = told.replace(row["uid"], row["path"])
        return re.sub(r"turn_\w+|\d{4}-[\d-]+T[\d:.]+Z", "new each time", told).splitlines()

    await ledger(lambda tx: tx.rows(Query(text(STOPPED_CLOCK))))
    await ledger.add_worker()
    assert await story(by_express) == await story(generally)


async def test_a_group_leaves_out_only_those_that_need_the_general_verb(ledger):
    plain, followed, aborted, released = group = [
        await running(ledger, Address.root("default", "a", name)) for name in "abcd"
    ]
    await ledger.admit(address=followed.instance.address)
    await ledger(settling.abort_at, aborted.instance.address)
    await ledger(recovery.release, released.claim, "worker_lost")
    ledger.effects.clear()
    assert await ledger(finish_many, group) == [DONE, None, None, None]
    assert ledger.last(effects.Settled).submission.id == plain.claim.submission
    assert ledger.last(effects.DriveDue), "The released one is ready, and a slot has come free."
    assert [await ledger(stream.head, each.claim.instance) for each in group] == [1, 0, 0, 0]


async def test_a_groups_usage_is_added_up_for_each_tenant(ledger):
    places = (HERE, Address.root("default", "a", "near"), THERE)
    group = [await running(ledger, place) for place in places]
    spent = Usage(1, 10, 2, 0.5, 0)
    await ledger(finish_many, [each._replace(tail=replace(each.tail, spent=spent)) for each in group])
    totals = (await everything(ledger))[-1]
    assert [(row["tenant"], row["input_tokens"], row["cost"]) for row in totals] == [
        ("default", 20, 1),
        ("other tenant", 10, 0.5),
    ]


async def test_of_two_deliveries_in_one_group_one_starts(ledger):
    claim = await claimed(ledger)
    started = await ledger(start_many, [StartRequest(claim, "one", 0), StartRequest(claim, "two", 0)])
    assert started.count(None) == 1
    assert await ledger(start_many, [StartRequest(claim, "three", 0)]) == [None]


async def test_admission_leaves_a_busy_instance_and_a_repeat_alone(ledger):
    done = await running(ledger, idempotency_key="k")
    assert await ledger(admit, HERE, sending()) is None
    await settle(ledger, done)
    before = await everything(ledger)
    for sent in (sending(idempotency_key="k"), sending(id=done.claim.submission)):
        assert await ledger(admit, HERE, sent) is None
    assert await everything(ledger) == before


async def test_admission_keeps_to_the_slots_and_then_to_the_tenants_limit(ledger):
    await ledger.add_worker(slots=2)
    for name in "abcde":
        await ledger(admit, Address.root("default", "a", name), sending(), max_queued_per_tenant=2)
    instances, submissions, *_ = await everything(ledger)
    assert sorted(row["status"] for row in submissions) == ["ready", "ready", "running", "running"]
    assert len(instances) == 4


@pytest.mark.parametrize("policy", ["join", "reject", "interrupt"])
async def test_the_general_verb_finds_an_admission_whose_answer_was_lost(ledger, policy):
    await ledger.add_worker()
    sent = sending(when_busy=policy)
    await ledger(admit, HERE, sent)
    before = await everything(ledger)
    assert (await ledger(admission.admit, HERE, [True], sent, Settings())).submission_id == sent.id
    assert await everything(ledger) == before


async def test_admission_does_not_pass_work_that_is_waiting(ledger):
    await ledger.add_worker()
    await ledger.admit(address=THERE)
    assert await ledger(admit, HERE, sending())
    assert ledger.effects == [effects.DriveDue()] * 2


async def test_an_admission_that_is_overtaken_by_a_whole_submission_with_its_key(ledger, database_url):
    await settle(ledger, await running(ledger))
    async with overtaken(ledger, database_url, admit, HERE, sending(idempotency_key="k")):
        await settle(ledger, await running(ledger, idempotency_key="k"))


@pytest.mark.parametrize("rival", ["message", "abort", "release", "deletion"])
async def test_a_settlement_that_is_overtaken(ledger, database_url, rival):
    done = await running(ledger)
    async with overtaken(ledger, database_url, finish_many, [done]):
        await {
            "message": ledger.admit,
            "abort": lambda: ledger(settling.abort_at, HERE),
            "release": lambda: ledger(recovery.release, done.claim, "worker_lost"),
            "deletion": lambda: ledger(deletion.delete_at, HERE),
        }[rival]()


@pytest.mark.parametrize("rival", ["delivery", "abort"])
async def test_a_start_that_is_overtaken(ledger, database_url, rival):
    claim = await claimed(ledger)
    async with overtaken(ledger, database_url, start_many, [StartRequest(claim, "late", 0)]):
        await (
            ledger(attempts.start, claim, "run", 0)
            if rival == "delivery"
            else ledger(settling.abort_at, HERE)
        )


async def test_an_admission_that_is_overtaken_by_the_instances_creation(ledger, database_url):
    async with overtaken(ledger, database_url, admit, HERE, sending()):
        await ledger.admit()


@asynccontextmanager
async def locked(url, address):
    holder = await asyncpg.connect(url)
    await holder.execute(
        f"BEGIN; UPDATE flue_instances SET active_at = 0 WHERE address_key = '{address.key}'"
    )
    yield
    await holder.close()


async def test_a_locked_instance_holds_up_no_other_settlement(ledger, database_url):
    group = [await running(ledger), await running(ledger, THERE)]
    async with locked(database_url, HERE):
        assert await ledger(finish_many, group) == [None, DONE]


async def test_a_locked_instance_holds_up_no_connection_at_admission(ledger, database_url):
    await settle(ledger, await running(ledger))
    async with locked(database_url, HERE):
        assert await ledger(admit, HERE, sending()) is None


async def test_a_locked_instance_holds_up_no_other_claim(ledger, database_url):
    await ledger.admit()
    free = await ledger.admit(address=Address.root("default", "a", "free"))
    async with locked(database_url, HERE):
        await ledger(claims.claim_oldest, (await ledger(claims.backlogs))[0], ["w", "w"])
    assert [each.claim.submission for each in ledger.effects[2:]] == [free.submission_id]
