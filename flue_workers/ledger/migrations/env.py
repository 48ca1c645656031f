"""Alembic's entry point. The caller supplies a connection whose transaction it commits."""

from alembic import context

from flue_workers.ledger.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
