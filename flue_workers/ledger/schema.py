"""The tables. Times are Unix seconds on the database's clock, and JSON is stored as ASCII text.

The migration also tells PostgreSQL how often to vacuum those that grow.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    false,
    text,
)
from sqlalchemy.types import TypeEngine

metadata = MetaData()


def _required(name: str, kind: type[TypeEngine[Any]]) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _owner(name: str, target: str) -> Column[str]:
    return Column(name, Text, ForeignKey(target, ondelete="CASCADE"), nullable=False)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """An index of only the rows that need attention, so its size follows the work and not the history."""
    return Index(name, *columns, unique=unique, postgresql_where=text(where), sqlite_where=text(where))


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _usage() -> list[Column[Any]]:
    counts = ("requests", "input_tokens", "output_tokens", "unpriced_requests", "estimated_requests")
    return [
        *(Column(name, BigInteger, nullable=False, server_default=text("0")) for name in counts),
        Column("cost", Double, nullable=False, server_default=text("0")),
    ]


instances = Table(
    "flue_instances",
    metadata,
    Column("uid", Text, primary_key=True),
    _required("address_key", Text),
    _required("tenant", Text),
    _required("path", Text),
    _required("agent", Text),
    Column("parent_uid", Text, ForeignKey("flue_instances.uid", ondelete="CASCADE")),
    _required("created_at", Double),
    _required("active_at", Double),
    _required("initial_data", Text),
    # Messages settle in order, so those between these two numbers are the unsettled ones.
    _required("admitted_seq", BigInteger),
    _required("settled_seq", BigInteger),
    _required("state_version", BigInteger),
    Column("state", Text),
    Column("state_lock", Text),
    Column("state_lock_until", Double),
    # The user who created the tree's root, if a user did.
    Column("owner", Text),
    Column("title", Text),
    # Made for a stateless call, and so left out of lists.
    _flag("unlisted"),
    # If set, the tree is deleted once it has been idle for this many seconds, which is at `expires_at`.
    Column("keep_for", Double),
    Column("expires_at", Double),
    # The worker that ran its last reply, and may still have its history in memory.
    Column("last_worker", Text),
    # The `active_at` that the search index has caught up with, and the last batch that it has read.
    Column("indexed_at", Double, nullable=False, server_default=text("0")),
    Column("indexed_batch", BigInteger, nullable=False, server_default=text("0")),
    Index("flue_instances_address", "address_key", unique=True),
    Index("flue_instances_tenant_activity", "tenant", "active_at", "uid"),
    Index("flue_instances_activity", "active_at", "uid"),
    _partial("flue_instances_unindexed", "active_at", where="indexed_at <> active_at"),
    # Without `active_at`, whose every change would leave a gap here. One user's are few enough to sort.
    _partial("flue_instances_owner", "tenant", "owner", where="owner IS NOT NULL AND parent_uid IS NULL"),
    _partial("flue_instances_expiry", "expires_at", where="expires_at IS NOT NULL"),
    _partial("flue_instances_children", "parent_uid", "created_at", where="parent_uid IS NOT NULL"),
)

batches = Table(
    "flue_batches",
    metadata,
    _owner("instance_uid", "flue_instances.uid"),
    _required("number", BigInteger),
    # A row of merged text holds the batches that lead up to its number too. See `conversation.merging`.
    Column("chunks", Text),
    Column("notes", Text),
    PrimaryKeyConstraint("instance_uid", "number"),
)

snapshots = Table(
    "flue_snapshots",
    metadata,
    _owner("instance_uid", "flue_instances.uid"),
    # It stands for the notes of all the batches up to this one.
    _required("number", BigInteger),
    _required("notes", Text),
    PrimaryKeyConstraint("instance_uid"),
)

attachments = Table(
    "flue_attachments",
    metadata,
    _owner("instance_uid", "flue_instances.uid"),
    _required("id", Text),
    _required("media_type", Text),
    Column("filename", Text),
    _required("data", LargeBinary),
    PrimaryKeyConstraint("instance_uid", "id"),
)

submissions = Table(
    "flue_submissions",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("instance_uid", "flue_instances.uid"),
    # message, or callback for a schedule's firing.
    Column("kind", Text, nullable=False, server_default="message"),
    # A message's place in its instance's order. A callback has none.
    Column("seq", BigInteger),
    # A callback's schedule. It is no foreign key, since a running callback may cancel its schedule.
    Column("schedule_id", Text),
    _required("tenant", Text),
    _required("agent", Text),
    # queued (behind another), ready, running, waiting, joined (to the running one) or settled.
    _required("status", Text),
    _required("message", Text),
    # The user who sent it. Their claims and context are in `message`.
    Column("subject", Text),
    # A hash of the caller, context and options, if it has any. It joins only a reply with the same.
    Column("origin", Text),
    _required("may_join", Boolean),
    Column("idempotency_key", Text),
    Column("digest", Text),
    Column("traceparent", Text),
    # For delegated work: the submission that waits for it, and the top of that chain.
    Column("parent_id", Text),
    Column("root_id", Text),
    # JSON: the ids of the submissions whose budgets it spends from, if there are any.
    Column("budgets", Text),
    _flag("has_waits"),
    # JSON: its reply's id, and the ids of the waits that the reply shows as needing an answer.
    Column("shown_requests", Text),
    # Limits are copied in at admission, because the drive may not know the agent.
    _required("timeout", Double),
    _required("max_attempts", Integer),
    Column("abort_grace", Double),
    Column("max_tokens", BigInteger),
    Column("max_cost", Double),
    _required("admitted_at", Double),
    Column("ready_at", Double),
    # Set only while the clock runs. While it is stopped, `time_left` holds the rest.
    Column("deadline", Double),
    Column("time_left", Double),
    # Set while it is postponed: when it becomes ready again.
    Column("wake_at", Double),
    _required("abort_requested", Boolean),
    # Rises whenever a claim begins or ends. A write that names another number is refused.
    Column("fence", BigInteger, nullable=False, server_default=text("0")),
    Column("worker_id", Text),
    # Set while a claim's task is on its way: when to send it again.
    Column("resend_at", Double),
    Column("attempt_id", Text),
    _required("attempts", Integer),
    _required("crashes", Integer),
    _required("shared_crashes", Integer),
    _required("isolate", Boolean),
    Column("first_batch", BigInteger),
    Column("outcome", Text),
    Column("error", Text),
    # JSON: what an operator may know of a failure, and a client may not.
    Column("cause", Text),
    # Why the model stopped, unless it had finished.
    Column("finish_reason", Text),
    Column("answered_by", Text),
    Column("settled_at", Double),
    # For a failed one: the submission that an operator's retry made of it.
    Column("retried_by", Text),
    Column("dismissed_at", Double),
    *_usage(),
    Index("flue_submissions_order", "instance_uid", "seq", unique=True),
    Index("flue_submissions_tenant", "tenant", "id"),
    _partial(
        "flue_submissions_one_active",
        "instance_uid",
        where="status IN ('ready', 'running', 'waiting') AND seq IS NOT NULL",
        unique=True,
    ),
    _partial(
        "flue_submissions_idempotency",
        "idempotency_key",
        "instance_uid",
        where="idempotency_key IS NOT NULL",
        unique=True,
    ),
    _partial("flue_submissions_queued", "tenant", where="status = 'queued'"),
    _partial("flue_submissions_ready", "tenant", "agent", "kind", "ready_at", where="status = 'ready'"),
    _partial("flue_submissions_running", "worker_id", "tenant", "agent", "kind", where="status = 'running'"),
    _partial("flue_submissions_waiting", "tenant", "id", where="status = 'waiting'"),
    _partial("flue_submissions_failed", "tenant", "id", where="outcome = 'failed'"),
    _partial("flue_submissions_all_failed", "id", where="outcome = 'failed'"),
    _partial(
        "flue_submissions_open_failures",
        "tenant",
        "id",
        where="outcome = 'failed' AND dismissed_at IS NULL AND retried_by IS NULL",
    ),
    # Quicker ones are found by their ids, which begin with the time of admission.
    _partial("flue_submissions_slow", "settled_at", where="settled_at > admitted_at + 60"),
    _partial("flue_submissions_subject", "subject", where="subject IS NOT NULL"),
    _partial("flue_submissions_deadline", "deadline", where="deadline IS NOT NULL"),
    _partial("flue_submissions_resend", "resend_at", where="resend_at IS NOT NULL"),
    _partial("flue_submissions_wake", "wake_at", where="wake_at IS NOT NULL"),
    _partial("flue_submissions_tree", "root_id", where="root_id IS NOT NULL"),
)

attempts = Table(
    "flue_attempts",
    metadata,
    _owner("submission_id", "flue_submissions.id"),
    _required("number", Integer),
    _required("worker", Text),
    _required("task_id", Text),
    # Where its part of the stream begins.
    Column("first_batch", BigInteger),
    _required("started_at", Double),
    Column("ended_at", Double),
    Column("reason", Text),
    PrimaryKeyConstraint("submission_id", "number"),
)

budgets = Table(
    "flue_budgets",
    metadata,
    _owner("submission_id", "flue_submissions.id"),
    _required("tokens", BigInteger),
    _required("cost", Double),
    _required("unpriced_requests", BigInteger),
    PrimaryKeyConstraint("submission_id"),
)

steps = Table(
    "flue_steps",
    metadata,
    _owner("submission_id", "flue_submissions.id"),
    _required("key", Text),
    # completed, failed or effect.
    _required("outcome", Text),
    # Both are JSON.
    _required("name", Text),
    _required("value", Text),
    _required("started_at", Double),
    _required("ended_at", Double),
    PrimaryKeyConstraint("submission_id", "key"),
)

_IS_OPEN_REQUEST = "answer IS NULL AND kind NOT IN ('delegation', 'sleep', 'event')"

waits = Table(
    "flue_waits",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("submission_id", "flue_submissions.id"),
    _required("instance_uid", Text),
    _required("tenant", Text),
    # One of `WaitKind`.
    _required("kind", Text),
    # JSON: the call's id, tool name and input, and how often it had started.
    _required("call", Text),
    # The waits of one step end together. Those of a model's tool calls have none.
    Column("step", Text),
    # The top of its submission's chain of delegation, which may be that submission itself.
    Column("root_id", Text),
    Column("child_id", Text),
    # Its child may not start until another of its step has finished.
    _flag("is_held"),
    _required("asked_at", Double),
    Column("expires_at", Double),
    Column("answer", Text),
    Column("answered_by", Text),
    Column("answered_at", Double),
    # When the drive should next look at the waiting submission.
    Column("due_at", Double),
    Index("flue_waits_submission", "submission_id", "step"),
    _partial("flue_waits_open_steps", "submission_id", "step", "id", where="answer IS NULL"),
    Index("flue_waits_instance", "instance_uid"),
    _partial("flue_waits_open_events", "instance_uid", where="answer IS NULL AND kind = 'event'"),
    _partial("flue_waits_open", "tenant", "id", where=_IS_OPEN_REQUEST),
    _partial("flue_waits_open_in_tree", "root_id", where=_IS_OPEN_REQUEST),
    _partial("flue_waits_child", "child_id", where="child_id IS NOT NULL"),
    _partial("flue_waits_due", "due_at", where="due_at IS NOT NULL"),
)

events = Table(
    "flue_events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=True),
    _owner("instance_uid", "flue_instances.uid"),
    _required("name", Text),
    # A row is either an event that is kept, with a body, or the record of a key that was used.
    Column("body", Text),
    # Of a workflow's runs, the last that may take it.
    Column("last_seq", BigInteger),
    Column("idempotency_key", Text),
    Column("digest", Text),
    Index("flue_events_instance", "instance_uid", "idempotency_key"),
)

crons = Table(
    "flue_crons",
    metadata,
    _required("agent", Text),
    # The expression and its time zone.
    _required("spec", Text),
    _required("last_at", Double),
    PrimaryKeyConstraint("agent", "spec"),
)

workers = Table(
    "flue_workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("slots", Integer),
    Column("processes", Integer, nullable=False, server_default=text("1")),
    _required("agents", Text),
    _required("draining", Boolean),
    _required("started_at", Double),
    _required("alive_until", Double),
)

tenant_turns = Table(
    "flue_tenant_turns",
    metadata,
    Column("tenant", Text, primary_key=True),
    _required("served_at", Double),
)

schedules = Table(
    "flue_schedules",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("instance_uid", "flue_instances.uid"),
    _required("agent", Text),
    _required("callback", Text),
    _required("payload", Text),
    # Chosen by the user's code, to replace the schedule by.
    Column("key", Text),
    # Whom its callbacks run for: the user, and their claims as JSON.
    Column("subject", Text),
    Column("claims", Text),
    Column("every", Double),
    Column("cron", Text),
    Column("timezone", Text),
    _required("timeout", Double),
    _required("next_at", Double),
    # The same as `next_at`, but null while that firing's callback has not settled.
    Column("due_at", Double),
    Index("flue_schedules_instance", "instance_uid"),
    Index("flue_schedules_due", "due_at"),
    _partial("flue_schedules_subject", "subject", where="subject IS NOT NULL"),
)

usage_totals = Table(
    "flue_usage",
    metadata,
    _required("tenant", Text),
    _required("day", Integer),
    _required("agent", Text),
    # Spreads one tenant's settlements over several rows, so that they do not queue for one lock.
    _required("shard", Integer),
    *_usage(),
    PrimaryKeyConstraint("tenant", "day", "agent", "shard"),
    Index("flue_usage_day", "day"),
)

api_keys = Table(
    "flue_api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    _required("tenant", Text),
    _required("secret_hash", Text),
    _required("created_at", Double),
    # A browser token also has these: the path that it is limited to, and the key that issued it.
    Column("scope", Text),
    _required("readonly", Boolean),
    Column("expires_at", Double),
    Column("issuer_id", Text, ForeignKey("flue_api_keys.id", ondelete="CASCADE")),
    # The address key of its scope's root, by which deleting that instance ends it.
    Column("root_key", Text),
    # The user that it acts for, with their claims as JSON.
    Column("subject", Text),
    Column("claims", Text),
    _flag("staff"),
    _flag("only_own"),
    _partial("flue_api_keys_root", "root_key", where="root_key IS NOT NULL"),
    _partial("flue_api_keys_subject", "subject", where="subject IS NOT NULL"),
    _partial("flue_api_keys_expiry", "expires_at", where="expires_at IS NOT NULL"),
    _partial("flue_api_keys_issuer", "issuer_id", where="issuer_id IS NOT NULL"),
    Index("flue_api_keys_secret", "secret_hash", unique=True),
)

socket_clients = Table(
    "flue_visits",
    metadata,
    _required("address_key", Text),
    _required("client_id", Text),
    # Null once that instance is deleted: this client must not bring it back.
    Column("instance_uid", Text, ForeignKey("flue_instances.uid", ondelete="SET NULL")),
    _required("seen_at", Double),
    PrimaryKeyConstraint("address_key", "client_id"),
    Index("flue_visits_instance", "instance_uid", "seen_at"),
)

deliveries = Table(
    "flue_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    _required("url", Text),
    _required("payload", Text),
    # Whose conversation the payload names, so that erasing a user reaches it.
    Column("tenant", Text),
    Column("owner", Text),
    _required("tries", Integer),
    _required("due_at", Double),
    Index("flue_deliveries_due", "due_at"),
)

search = Table(
    "flue_search",
    metadata,
    # SQLite's full-text index refers to rows by an integer key.
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=True),
    _owner("instance_uid", "flue_instances.uid"),
    # The submission whose message and reply the words come from, or "" for the instance's path and title.
    _required("source", Text),
    # Distinct folded words, separated by spaces. The migration adds each database's full-text index.
    _required("words", Text),
    Index("flue_search_source", "instance_uid", "source", unique=True),
)
