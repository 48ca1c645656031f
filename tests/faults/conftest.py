from contextlib import contextmanager

import pytest

from tests.faults.site import Site
from tests.support import RedisServer


@pytest.fixture(scope="session")
def open_site(postgres_server, model):
    @contextmanager
    def open_site(**options):
        with (
            postgres_server.ledger() as url,
            RedisServer() as redis,
            Site(redis, **{"database_url": url, "model": model} | options) as site,
        ):
            yield site

    return open_site


@pytest.fixture(scope="module")
def site(open_site):
    """An API and a worker for a whole module. The long lease keeps a busy machine from adding attempts."""
    with open_site(env={"FLUE_LEASE": 60}) as site:
        yield site.start()


@pytest.fixture
def own_site(open_site):
    """For one test, with the default lease and no process started."""
    with open_site() as site:
        yield site
