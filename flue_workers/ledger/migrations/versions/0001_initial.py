"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE OR REPLACE FUNCTION flue_now() RETURNS double precision LANGUAGE sql STABLE "
            "AS $$ SELECT date_part('epoch', statement_timestamp()) $$"
        )
    op.create_table(
        "flue_api_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("scope", sa.Text()),
        sa.Column("readonly", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.Column("issuer_id", sa.Text()),
        sa.ForeignKeyConstraint(["issuer_id"], ["flue_api_keys.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "flue_api_keys_expiry",
        "flue_api_keys",
        ["expires_at"],
        postgresql_where=sa.text("expires_at IS NOT NULL"),
        sqlite_where=sa.text("expires_at IS NOT NULL"),
    )
    op.create_index(
        "flue_api_keys_issuer",
        "flue_api_keys",
        ["issuer_id"],
        postgresql_where=sa.text("issuer_id IS NOT NULL"),
        sqlite_where=sa.text("issuer_id IS NOT NULL"),
    )
    op.create_index("flue_api_keys_secret", "flue_api_keys", ["secret_hash"], unique=True)
    op.create_table(
        "flue_deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("flue_deliveries_due", "flue_deliveries", ["due_at"])
    op.create_table(
        "flue_instances",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("address_key", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("parent_uid", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("active_at", sa.Double(), nullable=False),
        sa.Column("initial_data", sa.Text(), nullable=False),
        sa.Column("fence", sa.BigInteger(), nullable=False),
        sa.Column("admitted_seq", sa.BigInteger(), nullable=False),
        sa.Column("settled_seq", sa.BigInteger(), nullable=False),
        sa.Column("state_version", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text()),
        sa.Column("state_lock", sa.Text()),
        sa.Column("state_lock_until", sa.Double()),
        sa.ForeignKeyConstraint(["parent_uid"], ["flue_instances.uid"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("uid"),
    )
    op.create_index("flue_instances_address", "flue_instances", ["address_key"], unique=True)
    op.create_index(
        "flue_instances_children",
        "flue_instances",
        ["parent_uid", "created_at"],
        postgresql_where=sa.text("parent_uid IS NOT NULL"),
        sqlite_where=sa.text("parent_uid IS NOT NULL"),
    )
    op.create_index("flue_instances_tenant", "flue_instances", ["tenant", "uid"])
    op.create_table(
        "flue_tenant_turns",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("served_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("tenant"),
    )
    op.create_table(
        "flue_usage",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("shard", sa.Integer(), nullable=False),
        sa.Column("requests", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("unpriced_requests", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("cost", sa.Double(), server_default=sa.text("0"), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "day", "agent", "shard"),
    )
    op.create_table(
        "flue_workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("agents", sa.Text(), nullable=False),
        sa.Column("draining", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("alive_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "flue_attachments",
        sa.Column("instance_uid", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["instance_uid"], ["flue_instances.uid"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("instance_uid", "id"),
    )
    op.create_table(
        "flue_batches",
        sa.Column("instance_uid", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("chunks", sa.Text()),
        sa.Column("notes", sa.Text()),
        sa.ForeignKeyConstraint(["instance_uid"], ["flue_instances.uid"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("instance_uid", "number"),
    )
    op.create_table(
        "flue_schedules",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("instance_uid", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("callback", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("every", sa.Double()),
        sa.Column("cron", sa.Text()),
        sa.Column("timezone", sa.Text()),
        sa.Column("timeout", sa.Double(), nullable=False),
        sa.Column("next_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("fence", sa.BigInteger(), nullable=False),
        sa.Column("worker_id", sa.Text()),
        sa.Column("run_id", sa.Text()),
        sa.Column("deadline", sa.Double()),
        sa.Column("crashes", sa.Integer(), nullable=False),
        sa.Column("steps", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["instance_uid"], ["flue_instances.uid"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("flue_schedules_due", "flue_schedules", ["due_at"])
    op.create_index("flue_schedules_instance", "flue_schedules", ["instance_uid"])
    op.create_table(
        "flue_submissions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("instance_uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("may_join", sa.Boolean(), nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("digest", sa.Text()),
        sa.Column("traceparent", sa.Text()),
        sa.Column("parent_id", sa.Text()),
        sa.Column("root_id", sa.Text()),
        sa.Column("timeout", sa.Double(), nullable=False),
        sa.Column("max_attempts", sa.Integer(), nullable=False),
        sa.Column("abort_grace", sa.Double()),
        sa.Column("max_tokens", sa.BigInteger()),
        sa.Column("max_cost", sa.Double()),
        sa.Column("admitted_at", sa.Double(), nullable=False),
        sa.Column("ready_at", sa.Double()),
        sa.Column("deadline", sa.Double()),
        sa.Column("time_left", sa.Double()),
        sa.Column("abort_requested", sa.Boolean(), nullable=False),
        sa.Column("worker_id", sa.Text()),
        sa.Column("resend_at", sa.Double()),
        sa.Column("attempt_id", sa.Text()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("crashes", sa.Integer(), nullable=False),
        sa.Column("shared_crashes", sa.Integer(), nullable=False),
        sa.Column("isolate", sa.Boolean(), nullable=False),
        sa.Column("first_batch", sa.BigInteger()),
        sa.Column("outcome", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("answered_by", sa.Text()),
        sa.Column("settled_at", sa.Double()),
        sa.Column("retried_by", sa.Text()),
        sa.Column("requests", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("unpriced_requests", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("cost", sa.Double(), server_default=sa.text("0"), nullable=False),
        sa.ForeignKeyConstraint(["instance_uid"], ["flue_instances.uid"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "flue_submissions_all_failed",
        "flue_submissions",
        ["id"],
        postgresql_where=sa.text("outcome = 'failed'"),
        sqlite_where=sa.text("outcome = 'failed'"),
    )
    op.create_index(
        "flue_submissions_deadline",
        "flue_submissions",
        ["deadline"],
        postgresql_where=sa.text("deadline IS NOT NULL"),
        sqlite_where=sa.text("deadline IS NOT NULL"),
    )
    op.create_index(
        "flue_submissions_failed",
        "flue_submissions",
        ["tenant", "id"],
        postgresql_where=sa.text("outcome = 'failed'"),
        sqlite_where=sa.text("outcome = 'failed'"),
    )
    op.create_index(
        "flue_submissions_idempotency",
        "flue_submissions",
        ["idempotency_key", "instance_uid"],
        unique=True,
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
        sqlite_where=sa.text("idempotency_key IS NOT NULL"),
    )
    op.create_index(
        "flue_submissions_one_head",
        "flue_submissions",
        ["instance_uid"],
        unique=True,
        postgresql_where=sa.text("status IN ('ready', 'running', 'waiting')"),
        sqlite_where=sa.text("status IN ('ready', 'running', 'waiting')"),
    )
    op.create_index("flue_submissions_order", "flue_submissions", ["instance_uid", "seq"], unique=True)
    op.create_index(
        "flue_submissions_queued",
        "flue_submissions",
        ["tenant"],
        postgresql_where=sa.text("status = 'queued'"),
        sqlite_where=sa.text("status = 'queued'"),
    )
    op.create_index(
        "flue_submissions_ready",
        "flue_submissions",
        ["tenant", "agent", "ready_at"],
        postgresql_where=sa.text("status = 'ready'"),
        sqlite_where=sa.text("status = 'ready'"),
    )
    op.create_index(
        "flue_submissions_resend",
        "flue_submissions",
        ["resend_at"],
        postgresql_where=sa.text("resend_at IS NOT NULL"),
        sqlite_where=sa.text("resend_at IS NOT NULL"),
    )
    op.create_index(
        "flue_submissions_running",
        "flue_submissions",
        ["worker_id", "tenant", "agent"],
        postgresql_where=sa.text("status = 'running'"),
        sqlite_where=sa.text("status = 'running'"),
    )
    op.create_index("flue_submissions_tenant", "flue_submissions", ["tenant", "id"])
    op.create_index(
        "flue_submissions_tree",
        "flue_submissions",
        ["root_id"],
        postgresql_where=sa.text("root_id IS NOT NULL"),
        sqlite_where=sa.text("root_id IS NOT NULL"),
    )
    op.create_index(
        "flue_submissions_waiting",
        "flue_submissions",
        ["tenant", "id"],
        postgresql_where=sa.text("status = 'waiting'"),
        sqlite_where=sa.text("status = 'waiting'"),
    )
    op.create_table(
        "flue_visits",
        sa.Column("address_key", sa.Text(), nullable=False),
        sa.Column("client_id", sa.Text(), nullable=False),
        sa.Column("instance_uid", sa.Text()),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["instance_uid"], ["flue_instances.uid"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("address_key", "client_id"),
    )
    op.create_index("flue_visits_instance", "flue_visits", ["instance_uid", "seen_at"])
    op.create_table(
        "flue_attempts",
        sa.Column("submission_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("first_batch", sa.BigInteger()),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("reason", sa.Text()),
        sa.ForeignKeyConstraint(["submission_id"], ["flue_submissions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("submission_id", "number"),
    )
    op.create_table(
        "flue_waits",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("submission_id", sa.Text(), nullable=False),
        sa.Column("instance_uid", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("call", sa.Text(), nullable=False),
        sa.Column("child_id", sa.Text()),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.Column("answer", sa.Text()),
        sa.Column("due_at", sa.Double()),
        sa.ForeignKeyConstraint(["submission_id"], ["flue_submissions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "flue_waits_child",
        "flue_waits",
        ["child_id"],
        postgresql_where=sa.text("child_id IS NOT NULL"),
        sqlite_where=sa.text("child_id IS NOT NULL"),
    )
    op.create_index(
        "flue_waits_due",
        "flue_waits",
        ["due_at"],
        postgresql_where=sa.text("due_at IS NOT NULL"),
        sqlite_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index("flue_waits_instance", "flue_waits", ["instance_uid"])
    op.create_index(
        "flue_waits_open",
        "flue_waits",
        ["tenant", "id"],
        postgresql_where=sa.text("answer IS NULL"),
        sqlite_where=sa.text("answer IS NULL"),
    )
    op.create_index("flue_waits_submission", "flue_waits", ["submission_id"])
