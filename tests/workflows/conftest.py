import pytest

from tests.support import Cluster, RedisServer
from tests.workflows.runs import APP


@pytest.fixture(scope="module")
def cluster(postgres_server, model):
    url = postgres_server.create_database()
    # A long lease, so that a crowded machine is not taken for a crash.
    options = {"database_url": url, "model": model, "env": {"FLUE_LEASE": 30}}
    with RedisServer() as redis, Cluster(APP, redis_url=redis.url, **options) as cluster:
        yield cluster.start()
    postgres_server.drop_database(url)
