"""What a command checks before it starts, each failure in one line."""

import asyncio

from flue_workers.coordination.link import RedisLink, RedisUnavailable
from flue_workers.errors import LedgerUnavailable, SetupError
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.settings import Settings


def migrate(settings: Settings) -> None:
    asyncio.run(_migrate(settings.required_database_url()))


def check_stores(settings: Settings) -> None:
    migrate(settings)
    asyncio.run(_ping(settings.store_urls()[1]))


async def _migrate(url: str) -> None:
    database = open_database(url)
    try:
        await migrations.migrate(database)
    except LedgerUnavailable as error:
        raise _unreachable(error, "FLUE_DATABASE_URL") from None
    finally:
        await database.close()


async def _ping(url: str) -> None:
    link = RedisLink(url, "", quiet=True)
    try:
        await link.ask("PING")
    except RedisUnavailable as error:
        raise _unreachable(error, "FLUE_REDIS_URL") from None
    finally:
        await link.close()


def _unreachable(error: Exception, setting: str) -> SetupError:
    return SetupError(
        f"Cannot reach {' '.join(str(error).split()).rstrip('.')}. Start it, or correct {setting}."
    )
