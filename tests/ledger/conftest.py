import pytest

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation.inputs import Message
from flue_workers.ledger import migrations
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.submissions import admission
from flue_workers.settings import Settings

AGENT = App().agent("a")
HERE = Address.root("default", "a", "here")


class Ledger:
    """Runs verbs on one database, keeping their effects."""

    def __init__(self, database):
        self.database, self.effects = database, []

    async def __call__(self, verb, *args, **kwargs):
        result, effects = await self.database.write(lambda tx: (verb(tx, *args, **kwargs), tx.effects))
        self.effects += effects
        return result

    async def admit(self, body="hi", address=HERE, limits=None, **terms):
        sending = admission.AdmitRequest(agent=AGENT, message=Message(body), **terms)
        return await self(admission.admit, address, [True], sending, limits or Settings())

    async def add_worker(self, slots=10):
        await self(workers.heartbeat, "w", name="w", slots=slots, agents=["a"], draining=False, lease=600)

    def last(self, kind):
        return next(effect for effect in reversed(self.effects) if isinstance(effect, kind))


@pytest.fixture
async def ledger(database_url):
    database = open_database(database_url, lease=30)
    await migrations.migrate(database)
    yield Ledger(database)
    await database.close()
