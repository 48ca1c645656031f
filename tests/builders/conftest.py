import pytest

from tests.builders.helpers import LEASE
from tests.support import Cluster, RedisServer


@pytest.fixture(scope="package")
def cluster(postgres_server, model):
    """Shared by the folder. A test that kills its worker starts another."""
    url = postgres_server.create_database()
    with (
        RedisServer() as redis,
        Cluster(
            "tests/builders/agents.py", database_url=url, redis_url=redis.url, model=model, env=LEASE
        ) as it,
    ):
        yield it.start()
    postgres_server.drop_database(url)
