"""Brings a database to this release's schema, however many processes try at once."""

from pathlib import Path

from sqlalchemy import ClauseElement, Connection, column, func, literal_column, select, table

from flue_workers.errors import SetupError
from flue_workers.ledger.db.database import Database
from flue_workers.ledger.db.query import Flavour, Query, constant
from flue_workers.ledger.db.transaction import Transaction

#: Every revision that this release knows, the newest last.
REVISIONS = ("0001", "0002")
VERSION_TABLE = "flue_schema_version"


def _has_version_table(flavour: Flavour) -> ClauseElement:
    name = constant(VERSION_TABLE)
    if flavour.is_postgresql:
        return select(func.to_regclass(name).is_not(None).label("found"))
    return (
        select(func.count().label("found"))
        .select_from(table("sqlite_master"))
        .where(literal_column("name") == name)
    )


_HAS_VERSION_TABLE = Query(_has_version_table)
_VERSION = Query(select(column("version_num")).select_from(table(VERSION_TABLE)))


def stored_revision(tx: Transaction) -> str | None:
    row = tx.row(_VERSION) if tx.rows(_HAS_VERSION_TABLE)[0]["found"] else None
    return None if row is None else row["version_num"]


async def migrate(database: Database) -> None:
    revision = await database.read(stored_revision)
    if revision is not None and revision not in REVISIONS:
        raise SetupError(
            f"{database.location} has schema {revision}, from a newer flue-workers; "
            f"this one knows up to {REVISIONS[-1]}. Upgrade flue-workers."
        )
    if revision != REVISIONS[-1]:
        await database.alter(_upgrade)


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
