import asyncio
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from flue_workers.errors import SetupError
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.instances import schedules
from flue_workers.ledger.schema import metadata
from flue_workers.ledger.submissions import steps, submissions
from tests.production.freeze_ledgers import LEDGERS, load
from tests.support import query


def is_portable(name, *_):
    """Each database has a full-text index of its own, which only the migration describes."""
    return not (name or "").startswith("flue_search_fts")


async def test_the_migrations_build_exactly_the_schema(ledger):
    differences = []

    def compare(connection):
        context = MigrationContext.configure(
            connection, opts={"version_table": migrations.VERSION_TABLE, "include_name": is_portable}
        )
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


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_a_callback_that_the_first_release_had_begun_keeps_its_steps(request, kind):
    url = request.getfixturevalue(f"{kind}_url")
    load(LEDGERS / "0.1.0" / f"{kind}.sql", url)
    begun = """UPDATE flue_schedules SET run_id = 'run', steps = '{"key": [1]}' WHERE payload = '"now"'"""
    query(url, begun)
    ((schedule_id, next_at),) = query(url, "SELECT id, next_at FROM flue_schedules WHERE run_id = 'run'")
    database = open_database(url)
    await migrations.migrate(database)
    ((callback_id,),) = query(url, "SELECT id FROM flue_submissions WHERE kind = 'callback'")
    assert (await database.read(lambda tx: submissions.message(tx, callback_id)))[
        "identity"
    ] == f"{schedule_id} {next_at!r}"
    assert [
        (each.key, each.value)
        for each in await database.read(lambda tx: steps.of_submission(tx, callback_id))
    ] == [("key", [1])]
    assert await database.write(lambda tx: schedules.fire(tx, [schedule_id])) == 0
    await database.close()
