import secrets

import pytest

from tests.providers.stand_ins import STAND_INS, Say
from tests.support import query


class Talk:
    """A conversation with one provider's stand-in."""

    def __init__(self, cluster, model, provider, variant=""):
        self.name, self.api = provider, STAND_INS.get(provider, STAND_INS["chat"])
        self.chat = cluster.conversation(f"{provider}-{variant}" if variant else provider)
        self.tag, self._model, self._cluster = secrets.token_hex(6), model, cluster

    def send(self, *replies, **fields):
        """Each reply is a list of items, or is ready for the model's queue."""
        ready = (self.api.answer(*each) if isinstance(each, list) else each for each in replies)
        self._model.queue(self.tag, *ready)
        self.receipt = self.chat.send(f"tag={self.tag} ", **fields)
        return self

    def settlement(self):
        return self.chat.wait(self.receipt)

    def text(self):
        settlement = self.settlement()
        assert settlement["outcome"] == "completed", (self.name, settlement)
        return self.chat.text(self.receipt)

    def requests(self):
        return self._model.requests(self.tag)

    def report(self):
        return self.chat.submission(self.receipt)

    def column(self, name):
        where = f"id = '{self.receipt['submissionId']}'"
        return query(self._cluster.database_url, f"SELECT {name} FROM flue_submissions WHERE {where}")[0][0]

    def assert_goes_on(self):
        """The provider takes the history as it is stored, at the first try."""
        before = len(self.requests())
        assert self.send([Say("Still here.")]).text() == "Still here."
        assert len(self.requests()) == before + 1, self.name


@pytest.fixture(scope="package")
def cluster(open_cluster):
    env = {"FLUE_LEASE": "3", "AWS_EC2_METADATA_DISABLED": "true"}
    with open_cluster("tests.providers.app:app", env=env) as cluster:
        yield cluster.start()


@pytest.fixture
def talk_to(cluster, model):
    return lambda provider, variant="": Talk(cluster, model, provider, variant)


@pytest.fixture(params=STAND_INS)
def talk(talk_to, request):
    return talk_to(request.param)


@pytest.fixture
def talk_to_all(talk_to):
    """For a slow test, which waits once for all of them."""
    return lambda variant="", but=None: [talk_to(name, variant) for name in STAND_INS if name != but]
