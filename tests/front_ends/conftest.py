import json
import subprocess

import pytest

from tests.support import ROOT, Cluster, RedisServer
from tests.support.browser import page, static_site  # noqa: F401

NPM = ROOT / "tests/npm"


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """A folder, and the origin that serves it."""
    folder = tmp_path_factory.mktemp("site")
    with static_site(folder) as origin:
        yield folder, origin


@pytest.fixture(scope="package")
def cluster(postgres_server, model, site):
    url = postgres_server.create_database()
    options = {
        "database_url": url,
        "model": model,
        "token": "operator",
        "env": {"FLUE_CORS_ORIGINS": site[1]},
    }
    with (
        RedisServer() as redis,
        Cluster("tests.front_ends.shop:app", redis_url=redis.url, **options) as cluster,
    ):
        yield cluster.start()
    postgres_server.drop_database(url)


@pytest.fixture
def conversation(cluster):
    return cluster.conversation("clerk")


@pytest.fixture
def replace_worker(cluster):
    def replace():
        cluster.workers[-1].kill()
        cluster.worker()

    return replace


@pytest.fixture(scope="package")
def node():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", NPM / "front_ends.mjs"], **pipes) as process:
        yield process
        process.kill()


@pytest.fixture
def js(node, conversation):
    """Run statements in Node, where `url`, `token` and the given values are variables."""

    def run(code, **values):
        values = {"url": conversation.url, "token": conversation.token} | values
        print(json.dumps({"code": code, "values": values}), file=node.stdin, flush=True)
        answer = json.loads(node.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    return run
