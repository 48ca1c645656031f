import secrets

import pytest

from tests.monitoring.operating import APP, TOKEN, Admin


@pytest.fixture(scope="package")
def cluster(open_cluster):
    """One deployment with four slots. Each test works in a tenant of its own, and leaves nothing running."""
    env = {"FLUE_SLOTS": 4, "FLUE_TENANT_CONCURRENCY": 2, "FLUE_FLOWER_URL": "http://127.0.0.1:5555"}
    with open_cluster(APP, token=TOKEN, env=env) as cluster:
        yield cluster.start()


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
