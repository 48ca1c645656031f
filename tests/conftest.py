"""Fixtures over `tests.support`, whose docstring describes them."""

import gc
import os
import secrets
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest

from flue_workers.garbage import collect_less_often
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


@pytest.fixture(scope="session")
def open_cluster(postgres_server, model):
    @contextmanager
    def open_cluster(app=PROBE, **options):
        with (
            postgres_server.ledger() as url,
            RedisServer() as redis,
            Cluster(app, database_url=url, redis_url=redis.url, **{"model": model} | options) as cluster,
        ):
            yield cluster

    return open_cluster


@pytest.fixture
def make_cluster(postgres_server, redis_url, model):
    with ExitStack() as stack:
        ledger = cache(lambda: stack.enter_context(postgres_server.ledger()))

        def make_cluster(app=PROBE, **options):
            defaults = {"redis_url": redis_url, "model": model}
            defaults |= {} if "database_url" in options else {"database_url": ledger()}
            return stack.enter_context(Cluster(app, **defaults | options))

        yield make_cluster


@pytest.fixture(scope="module")
def module_cluster(request, open_cluster):
    """An API and a worker for a whole test module, which may set `APP` and `TOKEN`."""
    app, token = getattr(request.module, "APP", PROBE), getattr(request.module, "TOKEN", None)
    with open_cluster(app, token=token) as cluster:
        yield cluster.start()


def pytest_collection_finish():
    # Otherwise each full collection scans every library, which is slow enough to show in the whole run.
    gc.freeze()
    collect_less_often()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [("Process logs", cluster.logs()) for cluster in open_clusters]
    return report
