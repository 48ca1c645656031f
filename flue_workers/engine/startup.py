"""What a command checks before it starts, each failure in one line."""

import asyncio
import logging

from flue_workers.coordination import health
from flue_workers.coordination.link import RedisLink, RedisUnavailable
from flue_workers.errors import LedgerUnavailable, SetupError
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.settings import Settings

log = logging.getLogger(__name__)


def migrate(settings: Settings) -> None:
    asyncio.run(_migrate(settings.required_database_url()))


def check_stores(settings: Settings) -> None:
    migrate(settings)
    asyncio.run(_check_redis(settings.store_urls()[1], settings.redis_prefix))


async def _migrate(url: str) -> None:
    database = open_database(url)
    try:
        await migrations.migrate(database)
        if database.notice:
            log.warning("%s", database.notice)
    except LedgerUnavailable as error:
        raise _unreachable(f"{error} {database.notice or ''}", "FLUE_DATABASE_URL") from None
    finally:
        await database.close()


async def _check_redis(url: str, prefix: str) -> None:
    """A Redis that answers but refuses something may be cured later, so that is only logged."""
    link = RedisLink(url, prefix, quiet=True)
    try:
        await link.ask("PING")
        try:
            await health.check(link)
        except RedisUnavailable as refusal:
            log.warning("%s", refusal)
    except RedisUnavailable as error:
        raise _unreachable(error, "FLUE_REDIS_URL") from None
    finally:
        await link.close()


def _unreachable(error: object, setting: str) -> SetupError:
    return SetupError(
        f"Cannot reach {' '.join(str(error).split()).rstrip('.')}. Start it, or correct {setting}."
    )
