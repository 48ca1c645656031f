"""For commands that open the ledger themselves."""

import asyncio

from flue_workers.cli.dev.data_dir import LEDGER_FILE
from flue_workers.errors import LedgerUnavailable, Refusal, SetupError
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.database import T, Verb
from flue_workers.settings import Settings


def dev_database_url(settings: Settings) -> str | None:
    """The database that `dev` has made here, unless another is set."""
    path = settings.data_dir.absolute() / LEDGER_FILE
    return f"sqlite:///{path}" if not settings.database_url and path.is_file() else None


def run_verb(verb: Verb[T]) -> T:
    async def run(url: str) -> T:
        database = open_database(url)
        try:
            await migrations.migrate(database)
            return await database.write(verb)
        finally:
            await database.close()

    settings = Settings.load()
    try:
        return asyncio.run(run(dev_database_url(settings) or settings.required_database_url()))
    except LedgerUnavailable as error:
        raise SetupError(f"Cannot reach {error}. Start it, or correct FLUE_DATABASE_URL.") from None
    except Refusal as refusal:
        raise SetupError(refusal.message) from None
