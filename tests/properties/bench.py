"""The real engine in this process, with a clock that a test moves and task messages that it delivers."""

import asyncio

from sqlalchemy import select, text

from flue_workers.engine.dispatch.drive import drive_pass
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import migrations, schema
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.sqlite import SQLite
from flue_workers.ledger.effects import AttemptDue
from flue_workers.settings import Settings

LEASE = 60
TABLES = (
    schema.instances,
    schema.submissions,
    schema.batches,
    schema.attempts,
    schema.waits,
    schema.schedules,
    schema.steps,
)
_EVERYTHING = {table: Query(select(table).order_by(*table.primary_key)) for table in TABLES}
_MOVABLE_CLOCK = (
    "CREATE TABLE test_clock AS SELECT 0::float8 AS now",
    "CREATE OR REPLACE FUNCTION flue_now() RETURNS float8 LANGUAGE sql AS 'SELECT now FROM test_clock'",
)


class Bench:
    def __init__(self, app, database_url, redis_url):
        self.now = 1_000_000.0
        #: Every attempt message that the ledger has asked for, oldest first.
        self.messages = []
        self._runner = asyncio.Runner()
        self._is_postgres = database_url.startswith("postgresql")
        self.runtime = Runtime(app, Settings(database_url=database_url, redis_url=redis_url, lease=LEASE))
        self.runtime.after_commit.append(self._collect)
        # These start by the real clock and write in the background, between a test's own steps.
        self.runtime.search_indexer.index_if_due = self.runtime.retention.sweep_if_due = lambda: None
        if not self._is_postgres:
            self.use_sqlite(database_url.removeprefix("sqlite:///"))
        self.run(migrations.migrate(self.runtime.ledger))
        if self._is_postgres:
            self.sql(*_MOVABLE_CLOCK)
        self.advance(0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run(self.runtime.close())
        self._runner.close()

    def use_sqlite(self, path):
        self.run(self.runtime.ledger.close())
        self.runtime.ledger = SQLite(path, clock=lambda: self.now)

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def write(self, verb, *args, **kwargs):
        return self.run(self.runtime.write(verb, *args, **kwargs))

    def sql(self, *statements):
        self.write(lambda tx: [tx.rows(Query(text(statement))) for statement in statements])

    def empty(self):
        self.sql("DELETE FROM flue_instances", "DELETE FROM flue_workers", "DELETE FROM flue_tenant_turns")
        self.messages.clear()

    def advance(self, seconds):
        self.now += seconds
        if self._is_postgres:
            self.sql(f"UPDATE test_clock SET now = {self.now}")

    def beat(self, worker, slots):
        agents = list(self.runtime.app.agents)
        self.write(
            workers.heartbeat, worker, name=worker, slots=slots, agents=agents, draining=False, lease=LEASE
        )

    def drive(self):
        self.run(drive_pass(self.runtime))

    def dump(self):
        """The rows of each of `TABLES`, by its name without the prefix. Callbacks are listed apart."""

        def everything(tx):
            return {
                table.name.removeprefix("flue_"): [dict(row) for row in tx.rows(query)]
                for table, query in _EVERYTHING.items()
            }

        rows = self.run(self.runtime.read(everything))
        return rows | {
            name: [row for row in rows["submissions"] if row["kind"] == kind]
            for name, kind in (("submissions", "message"), ("callbacks", "callback"))
        }

    def _collect(self, effects):
        self.messages += [effect for effect in effects if isinstance(effect, AttemptDue)]
