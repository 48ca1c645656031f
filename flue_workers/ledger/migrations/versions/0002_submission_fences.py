"""Callbacks become submissions, and each submission gets a fence of its own."""

import json

import sqlalchemy as sa
from alembic import op

from flue_workers.ids import new_id

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _move_fences_to_submissions()
    _make_callbacks_submissions()


def _index(name: str, table: str, *columns: str, where: str, unique: bool = False) -> None:
    condition = sa.text(where)
    op.create_index(
        name, table, list(columns), unique=unique, postgresql_where=condition, sqlite_where=condition
    )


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
        sa.text("INSERT INTO flue_steps VALUES (:submission, :key, '\"\"', :value, :next_at, :next_at)"),
        [
            values | {"key": key, "value": json.dumps(value)}
            for key, value in json.loads(schedule["steps"]).items()
        ],
    )
