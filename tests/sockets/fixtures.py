"""Fixtures that the socket tests and the children's tests share."""

from contextlib import contextmanager

import pytest

from tests.sockets.client import Clients
from tests.support import Cluster, RedisServer


@pytest.fixture
async def clients():
    async with Clients() as opened:
        yield opened


@contextmanager
def two_replicas(app, postgres_server, model, *, workers, **options):
    with (
        postgres_server.ledger() as url,
        RedisServer() as redis,
        Cluster(app, database_url=url, redis_url=redis.url, model=model, **options) as cluster,
    ):
        yield cluster.start(apis=2, workers=workers)
