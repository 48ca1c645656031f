"""Callbacks become submissions, each with a fence of its own. Adds users, workflows and search."""

import json
from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

from flue_workers.address import Address
from flue_workers.ids import new_id

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _move_fences_to_submissions()
    _make_callbacks_submissions()
    _add_users()
    _add_workflows()
    _add_budgets()
    _add_reporting()
    _add_search()
    _add_snapshots()
    if op.get_bind().dialect.name == "postgresql":
        _tune_postgresql()
    _add_placement()


def _index(name: str, table: str, *columns: str, where: str, unique: bool = False) -> None:
    condition = sa.text(where)
    op.create_index(
        name, table, list(columns), unique=unique, postgresql_where=condition, sqlite_where=condition
    )


def _add(table: str, kind: TypeEngine[Any], *names: str, default: Any = None) -> None:
    for name in names:
        op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))


def _move_fences_to_submissions() -> None:
    for name in ("one_head", "ready", "running"):
        op.drop_index(f"flue_submissions_{name}")
    with op.batch_alter_table("flue_submissions") as submissions:
        submissions.alter_column("seq", nullable=True)
        submissions.add_column(sa.Column("kind", sa.Text(), nullable=False, server_default="message"))
        submissions.add_column(sa.Column("schedule_id", sa.Text()))
        submissions.add_column(sa.Column("wake_at", sa.Double()))
        submissions.add_column(
            sa.Column("fence", sa.BigInteger(), nullable=False, server_default=sa.text("0"))
        )
    active = "status IN ('ready', 'running', 'waiting')"
    op.execute(
        "UPDATE flue_submissions SET fence = (SELECT fence FROM flue_instances WHERE uid = instance_uid) "
        f"WHERE {active}"
    )
    # A process of the earlier release that is still running can write nothing without this column.
    op.drop_column("flue_instances", "fence")
    table = "flue_submissions"
    _index(f"{table}_one_active", table, "instance_uid", where=f"{active} AND seq IS NOT NULL", unique=True)
    _index(f"{table}_ready", table, "tenant", "agent", "kind", "ready_at", where="status = 'ready'")
    _index(f"{table}_running", table, "worker_id", "tenant", "agent", "kind", where="status = 'running'")
    _index(f"{table}_wake", table, "wake_at", where="wake_at IS NOT NULL")


def _make_callbacks_submissions() -> None:
    op.create_table(
        "flue_steps",
        sa.Column("submission_id", sa.Text(), sa.ForeignKey("flue_submissions.id", ondelete="CASCADE")),
        sa.Column("key", sa.Text()),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("submission_id", "key"),
    )
    with_steps = (
        "SELECT s.*, tenant FROM flue_schedules s JOIN flue_instances ON uid = instance_uid "
        "WHERE steps <> '{}'"
    )
    under_way = op.get_bind().execute(sa.text(with_steps)).mappings().all()
    with op.batch_alter_table("flue_schedules") as schedules:
        for name in ("fence", "worker_id", "run_id", "deadline", "crashes", "steps"):
            schedules.drop_column(name)
        schedules.alter_column("due_at", nullable=True)
        schedules.add_column(sa.Column("key", sa.Text()))
    # A firing that had stored no step simply fires again.
    op.execute("UPDATE flue_schedules SET due_at = next_at")
    for schedule in under_way:
        _resume_firing(schedule)


def _resume_firing(schedule: sa.RowMapping) -> None:
    """Its callback runs again with the same step keys, and finds the steps that it had finished."""
    message = {
        "body": schedule["callback"],
        "files": [],
        "payload": json.loads(schedule["payload"]),
        "identity": f"{schedule['id']} {schedule['next_at']!r}",
    }
    values = {**schedule, "submission": new_id("sub"), "message": json.dumps(message, separators=(",", ":"))}
    execute = op.get_bind().execute
    execute(
        sa.text(
            "INSERT INTO flue_submissions (id, kind, instance_uid, schedule_id, tenant, agent, status, "
            "message, may_join, timeout, max_attempts, admitted_at, ready_at, abort_requested, attempts, "
            "crashes, shared_crashes, isolate) "
            "VALUES (:submission, 'callback', :instance_uid, :id, :tenant, :agent, 'ready', "
            ":message, false, :timeout, 3, :next_at, :next_at, false, 1, :crashes, 0, false)"
        ),
        values,
    )
    execute(sa.text("UPDATE flue_schedules SET due_at = NULL WHERE id = :id"), values)
    execute(
        sa.text(
            "INSERT INTO flue_steps "
            "VALUES (:submission, :key, 'completed', '\"\"', :value, :next_at, :next_at)"
        ),
        [
            values | {"key": key, "value": json.dumps(value)}
            for key, value in json.loads(schedule["steps"]).items()
        ],
    )


def _add_placement() -> None:
    _add("flue_workers", sa.Integer(), "processes", default=sa.text("1"))
    _add("flue_instances", sa.Text(), "last_worker")


def _add_users() -> None:
    _add("flue_instances", sa.Text(), "owner", "title")
    _add("flue_instances", sa.Boolean(), "unlisted", default=sa.false())
    _add("flue_instances", sa.Double(), "keep_for", "expires_at")
    _add("flue_attachments", sa.Text(), "filename")
    _add("flue_submissions", sa.Text(), "subject", "origin")
    _add("flue_waits", sa.Text(), "answered_by")
    _add("flue_waits", sa.Double(), "answered_at")
    _add("flue_schedules", sa.Text(), "subject", "claims")
    _add("flue_api_keys", sa.Text(), "root_key", "subject", "claims")
    _add("flue_api_keys", sa.Boolean(), "staff", "only_own", default=sa.false())
    _add("flue_deliveries", sa.Text(), "tenant", "owner")
    _index(
        "flue_instances_owner",
        "flue_instances",
        "tenant",
        "owner",
        where="owner IS NOT NULL AND parent_uid IS NULL",
    )
    _index("flue_instances_expiry", "flue_instances", "expires_at", where="expires_at IS NOT NULL")
    _index("flue_api_keys_root", "flue_api_keys", "root_key", where="root_key IS NOT NULL")
    for table in ("flue_submissions", "flue_schedules", "flue_api_keys"):
        _index(f"{table}_subject", table, "subject", where="subject IS NOT NULL")
    execute = op.get_bind().execute
    for token in execute(
        sa.text("SELECT id, tenant, scope FROM flue_api_keys WHERE scope IS NOT NULL")
    ).all():
        root = Address.parse(token.tenant, token.scope).lineage()[0]
        execute(
            sa.text("UPDATE flue_api_keys SET root_key = :key WHERE id = :id"),
            {"key": root.key, "id": token.id},
        )


def _add_workflows() -> None:
    _add("flue_submissions", sa.Text(), "shown_requests")
    _add("flue_submissions", sa.Boolean(), "has_waits", default=sa.false())
    _add("flue_waits", sa.Text(), "step", "root_id")
    _add("flue_waits", sa.Boolean(), "is_held", default=sa.false())
    op.execute(
        "UPDATE flue_submissions SET has_waits = true WHERE id IN (SELECT submission_id FROM flue_waits)"
    )
    op.execute(
        "UPDATE flue_waits SET root_id = "
        "(SELECT coalesce(s.root_id, s.id) FROM flue_submissions s WHERE s.id = submission_id)"
    )
    op.drop_index("flue_waits_submission")
    op.drop_index("flue_waits_open")
    is_open_request = "answer IS NULL AND kind NOT IN ('delegation', 'sleep', 'event')"
    op.create_index("flue_waits_submission", "flue_waits", ["submission_id", "step"])
    _index("flue_waits_open_steps", "flue_waits", "submission_id", "step", "id", where="answer IS NULL")
    _index("flue_waits_open_events", "flue_waits", "instance_uid", where="answer IS NULL AND kind = 'event'")
    _index("flue_waits_open", "flue_waits", "tenant", "id", where=is_open_request)
    _index("flue_waits_open_in_tree", "flue_waits", "root_id", where=is_open_request)
    op.create_table(
        "flue_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column(
            "instance_uid", sa.Text(), sa.ForeignKey("flue_instances.uid", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("name", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("body", "idempotency_key", "digest")),
        sa.Column("last_seq", sa.BigInteger()),
    )
    op.create_index("flue_events_instance", "flue_events", ["instance_uid", "idempotency_key"])
    op.create_table(
        "flue_crons",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("spec", sa.Text(), primary_key=True),
        sa.Column("last_at", sa.Double(), nullable=False),
    )


def _add_budgets() -> None:
    """Each unsettled submission with a limit gets the total that it and the work under it have spent."""
    _add("flue_submissions", sa.Text(), "budgets")
    budgets = op.create_table(
        "flue_budgets",
        sa.Column(
            "submission_id",
            sa.Text(),
            sa.ForeignKey("flue_submissions.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.Column("unpriced_requests", sa.BigInteger(), nullable=False),
    )
    execute = op.get_bind().execute
    active = "SELECT coalesce(root_id, id) FROM flue_submissions WHERE status <> 'settled'"
    found = execute(sa.text(f"SELECT * FROM flue_submissions WHERE coalesce(root_id, id) IN ({active})"))
    rows = {row.id: row for row in found}
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows.values():
        payers: list[str] = []
        payer: Any = row
        while payer is not None:
            if payer.max_tokens is not None or payer.max_cost is not None:
                payers.insert(0, payer.id)
                tokens = row.input_tokens + row.output_tokens
                totals[payer.id].update(tokens=tokens, cost=row.cost, unpriced_requests=row.unpriced_requests)
            payer = rows.get(payer.parent_id)
        if payers:
            listed = {"id": row.id, "budgets": json.dumps(payers)}
            execute(sa.text("UPDATE flue_submissions SET budgets = :budgets WHERE id = :id"), listed)
    op.bulk_insert(budgets, [{"submission_id": payer_id, **total} for payer_id, total in totals.items()])


def _add_reporting() -> None:
    table = "flue_submissions"
    _add(table, sa.Text(), "cause", "finish_reason")
    _add(table, sa.Double(), "dismissed_at")
    for counted in (table, "flue_usage"):
        _add(counted, sa.BigInteger(), "estimated_requests", default=sa.text("0"))
    is_open = "outcome = 'failed' AND dismissed_at IS NULL AND retried_by IS NULL"
    _index(f"{table}_open_failures", table, "tenant", "id", where=is_open)
    _index(f"{table}_slow", table, "settled_at", where="settled_at > admitted_at + 60")
    op.create_index("flue_usage_day", "flue_usage", ["day"])
    op.drop_index("flue_instances_tenant", "flue_instances")
    op.create_index("flue_instances_tenant_activity", "flue_instances", ["tenant", "active_at", "uid"])
    op.create_index("flue_instances_activity", "flue_instances", ["active_at", "uid"])


def _add_snapshots() -> None:
    """An existing conversation gets its snapshot when it next replies."""
    op.create_table(
        "flue_snapshots",
        sa.Column(
            "instance_uid",
            sa.Text(),
            sa.ForeignKey("flue_instances.uid", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("notes", sa.Text(), nullable=False),
    )


def _add_search() -> None:
    """Existing conversations count as not indexed yet, so the workers index them in the background."""
    _add("flue_instances", sa.Double(), "indexed_at", default=sa.text("0"))
    _add("flue_instances", sa.BigInteger(), "indexed_batch", default=sa.text("0"))
    _index("flue_instances_unindexed", "flue_instances", "active_at", where="indexed_at <> active_at")
    op.create_table(
        "flue_search",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column(
            "instance_uid", sa.Text(), sa.ForeignKey("flue_instances.uid", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
    )
    op.create_index("flue_search_source", "flue_search", ["instance_uid", "source"], unique=True)
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE INDEX flue_search_fts ON flue_search "
            "USING gin (array_to_tsvector(string_to_array(words, ' ')))"
        )
        return
    op.execute(
        "CREATE VIRTUAL TABLE flue_search_fts USING fts5(words, content='flue_search', content_rowid='id', "
        "tokenize='ascii', detail='none', columnsize=0)"
    )
    add = "INSERT INTO flue_search_fts (rowid, words) VALUES (new.id, new.words);"
    remove = (
        "INSERT INTO flue_search_fts (flue_search_fts, rowid, words) VALUES ('delete', old.id, old.words);"
    )
    for event, body in (("insert", add), ("delete", remove), ("update", remove + add)):
        op.execute(f"CREATE TRIGGER flue_search_{event} AFTER {event} ON flue_search BEGIN {body} END")


def _tune_postgresql() -> None:
    # By default a vacuum waits until a fifth of a table is dead, so the queue would slow down with age.
    often = "autovacuum_vacuum_threshold = 10000, autovacuum_vacuum_scale_factor = 0.001"
    # Statistics of a handful of rows make scanning the whole table look cheapest.
    options = f"{often}, autovacuum_analyze_threshold = 1000"
    for table in ("instances", "submissions", "waits"):
        # Or a vacuum skips the indexes while under 2% of the table's pages have dead rows.
        op.execute(f"ALTER TABLE flue_{table} SET ({options}, vacuum_index_cleanup = on)")
    for table in ("attempts", "batches", "search", "snapshots", "steps"):
        op.execute(f"ALTER TABLE flue_{table} SET ({options})")
    # One large `map` would make every instance look as if it had thousands of children, and each walk of
    # a subtree would then scan the whole table.
    op.execute("ALTER TABLE flue_instances ALTER parent_uid SET (n_distinct = -1)")
    # With room on its page, an attempt's end is stored without a new index entry.
    op.execute("ALTER TABLE flue_attempts SET (fillfactor = 90)")
