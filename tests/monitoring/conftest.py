import secrets

import pytest

from tests.monitoring.operating import APP, TOKEN, Admin
from tests.support import Cluster, RedisServer


@pytest.fixture(scope="package")
def cluster(postgres_server, model):
    """One deployment with four slots. Each test works in a tenant of its own, and leaves nothing running."""
    url = postgres_server.create_database()
    env = {"FLUE_SLOTS": 4, "FLUE_TENANT_CONCURRENCY": 2, "FLUE_FLOWER_URL": "http://127.0.0.1:5555"}
    with (
        RedisServer() as redis,
        Cluster(APP, database_url=url, redis_url=redis.url, model=model, token=TOKEN, env=env) as running,
    ):
        yield running.start()
    postgres_server.drop_database(url)


@pytest.fixture
def operator(cluster):
    return Admin(cluster.url, TOKEN)


@pytest.fixture
def new_tenant(operator):
    def make():
        name = f"t{secrets.token_hex(4)}"
        return Admin(operator.url, operator.post("keys", 201, json={"tenant": name})["key"], name)

    return make


@pytest.fixture
def tenant(new_tenant):
    return new_tenant()
