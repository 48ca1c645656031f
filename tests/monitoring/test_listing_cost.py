"""What the operator reads does not grow with the history. Rows are counted, since times would be noise."""

import math

from sqlalchemy import text

from flue_workers.engine.monitoring import overview
from flue_workers.ledger import migrations, search
from flue_workers.ledger.db import postgresql_connector
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.instances import expiry, instances
from flue_workers.ledger.reports import activity, listing, tenants
from flue_workers.ledger.reports.listing import Filters
from flue_workers.ledger.submissions import failures
from tests.support import query

ROWS, SCAN_LIMIT = 20_000, 50
#: PostgreSQL may switch to a generic plan after five runs of a statement.
RUNS = 7

INSTANCES = """
INSERT INTO flue_instances (uid, address_key, tenant, path, agent, created_at, active_at, initial_data,
    admitted_seq, settled_seq, state_version)
SELECT 'inst_' || lpad(n::text, 27, '0'), n, CASE WHEN n < 100 THEN 'small' ELSE 'big' END,
    '/agents/clerk/' || n, 'clerk', n, n, 'null', 1, (n > 10)::int, 0
FROM generate_series(1, {rows}) n"""
SUBMISSIONS = """
INSERT INTO flue_submissions (id, instance_uid, seq, tenant, agent, status, outcome, message, may_join,
    timeout, max_attempts, admitted_at, abort_requested, attempts, crashes, shared_crashes, isolate)
SELECT 'sub_f' || substr(uid, 7), uid, 1, tenant, agent,
    CASE settled_seq WHEN 0 THEN 'ready' ELSE 'settled' END,
    CASE WHEN settled_seq = 0 THEN NULL WHEN created_at < 150 THEN 'failed' ELSE 'completed' END,
    '{"body":"hi","files":[]}', true, 1, 1, created_at, false, 0, 0, 0, false
FROM flue_instances"""
CHILDREN = "UPDATE flue_instances SET parent_uid = 'inst_' || lpad('200', 27, '0') WHERE created_at > 19000"
INDEXED = "UPDATE flue_instances SET indexed_at = active_at"
WORDS = """
INSERT INTO flue_search (instance_uid, source, words)
SELECT instance_uid, id, 'hi order' || admitted_at FROM flue_submissions"""
ROWS_READ = Query(
    text(
        "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) AS total FROM pg_class WHERE relname LIKE 'flue_%'"
    )
)
FILTERS = [
    {},
    {"agent": "absent"},
    {"search": "absent"},
    {"search": "order777"},
    {"search": "hi"},
    {"search": "hi", "agent": "absent"},
    {"status": "queued"},
    {"status": "running"},
    {"outcome": "failed"},
    {"outcome": "aborted"},
]


def rows_read(tx, verb, *arguments):
    before = tx.rows(ROWS_READ)[0]["total"]
    for _ in range(RUNS):
        verb(tx, *arguments)
    return (tx.rows(ROWS_READ)[0]["total"] - before) / RUNS


async def test_a_plan_that_was_made_for_an_empty_table_does_not_last(postgres_url, monkeypatch):
    ledger = open_database(postgres_url, connections=1)
    await migrations.migrate(ledger)
    query(postgres_url, "VACUUM ANALYZE")

    def cost():
        return ledger.write(lambda tx: rows_read(tx, instances.get, "absent"))

    try:
        monkeypatch.setattr(postgresql_connector, "_PLAN_LIFETIME", math.inf)
        await cost()
        query(postgres_url, INSTANCES.format(rows=1000))
        monkeypatch.setattr(postgresql_connector, "_PLAN_LIFETIME", 0)
        assert [await cost(), await cost()] == [1000, 0]
    finally:
        await ledger.close()


async def test_no_list_overview_or_sweep_reads_the_whole_history(postgres_url, monkeypatch):
    monkeypatch.setattr(listing, "SCAN_LIMIT", SCAN_LIMIT)
    monkeypatch.setattr(listing, "SAMPLE", SCAN_LIMIT // 5)
    monkeypatch.setattr(overview, "MOST_SUBMISSIONS", SCAN_LIMIT)
    ledger = open_database(postgres_url, connections=1)
    await migrations.migrate(ledger)
    for statement in (INSTANCES.format(rows=ROWS), SUBMISSIONS, WORDS, CHILDREN, INDEXED, "VACUUM ANALYZE"):
        query(postgres_url, statement)
    middle = f"{ROWS // 2:026}"
    reads = [
        (activity.status_counts,),
        (tenants.names, 10),
        (expiry.idle_tree, f"inst_{ROWS // 2:027}", 1),
        (lambda tx: expiry.walk(tx, "", 1, most_rows=SCAN_LIMIT, most_roots=5),),
    ]
    for tenant in (None, "small", "big"):
        reads += [
            (overview.overview, tenant, 3600),
            (search.stale, tenant, 0, 10),
            (failures.newest_open, tenant, 10),
        ]
        for verb, cursor in (
            (listing.list_instances, f"{ROWS // 2}.0-inst_0{middle}"),
            (listing.list_submissions, f"sub_f{middle}"),
        ):
            reads += [
                (verb, Filters(tenant=tenant, cursor=at, **each), 10)
                for each in FILTERS
                for at in (None, cursor)
            ]

    try:
        costs = [(await ledger.write(lambda tx, read=read: rows_read(tx, *read)), read) for read in reads]
    finally:
        await ledger.close()
    assert max(cost for cost, _ in costs) > 0
    too_costly = [f"{cost:.0f} rows: {read}" for cost, read in costs if cost > 10 * SCAN_LIMIT]
    assert not too_costly, "\n".join(too_costly)
