"""Fixtures over `tests.support`, whose docstring describes them."""

import os
import secrets
from contextlib import ExitStack

import pytest

from tests.support import PROBE, ROOT, Cluster, PostgresServer, RedisServer, ScriptedModel
from tests.support.cluster import open_clusters

# Lets a bare `pytest` find the programs that ./ops/test installed.
os.environ["PATH"] += os.pathsep + str(ROOT / ".tools/bin")


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/ledger.db"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def redis_server():
    # A server each, because Redis's numbered databases share their channels.
    with RedisServer() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def tag():
    return secrets.token_hex(6)


@pytest.fixture
def make_cluster(postgres_url, redis_url, model):
    defaults = {"database_url": postgres_url, "redis_url": redis_url, "model": model}
    with ExitStack() as stack:
        yield lambda app=PROBE, **options: stack.enter_context(Cluster(app, **defaults | options))


@pytest.fixture(scope="module")
def module_cluster(request, postgres_server, model):
    """An API and a worker for a whole test module, which may set `APP` and `TOKEN`."""
    app, token = getattr(request.module, "APP", PROBE), getattr(request.module, "TOKEN", None)
    url = postgres_server.create_database()
    with (
        RedisServer() as redis,
        Cluster(app, database_url=url, redis_url=redis.url, model=model, token=token) as cluster,
    ):
        yield cluster.start()
    postgres_server.drop_database(url)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [("Process logs", cluster.logs()) for cluster in open_clusters]
    return report
