import asyncio
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from flue_workers.errors import SetupError
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.schema import metadata


async def test_the_migrations_build_exactly_the_schema(ledger):
    differences = []

    def compare(connection):
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSION_TABLE})
        differences.extend(compare_metadata(context, metadata))

    await ledger.database.alter(compare)
    assert differences == []


def test_the_known_revisions_are_the_ones_on_disk():
    scripts = ScriptDirectory(Path(migrations.__file__).parent).walk_revisions()
    assert tuple(reversed([script.revision for script in scripts])) == migrations.REVISIONS


async def test_migrating_again_changes_nothing(ledger, database_url):
    admitted = await ledger.admit(idempotency_key="k")
    other = open_database(database_url)
    await asyncio.gather(migrations.migrate(other), migrations.migrate(ledger.database))
    await other.close()
    assert (await ledger.admit(idempotency_key="k")).submission_id == admitted.submission_id


async def test_a_newer_schema_is_refused_with_the_cure(ledger):
    newer = f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'"
    await ledger.database.alter(lambda connection: connection.exec_driver_sql(newer))
    with pytest.raises(SetupError, match=r"schema 9999, from a newer.*Upgrade"):
        await migrations.migrate(ledger.database)
