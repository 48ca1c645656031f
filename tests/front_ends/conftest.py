import json
import subprocess
from contextlib import asynccontextmanager
from itertools import cycle

import httpx2
import openai
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support import ROOT
from tests.support.browser import page, static_site  # noqa: F401

NPM = ROOT / "tests/npm"


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """A folder, and the origin that serves it."""
    folder = tmp_path_factory.mktemp("site")
    with static_site(folder) as origin:
        yield folder, origin


@pytest.fixture(scope="package")
def cluster(open_cluster, site):
    env = {"FLUE_CORS_ORIGINS": site[1]}
    with open_cluster("tests.front_ends.shop:app", token="operator", env=env) as cluster:
        yield cluster.start(apis=2)


@pytest.fixture
def conversation(cluster):
    return cluster.conversation("clerk")


@pytest.fixture
def balance(cluster):
    """Sends each request that it is given to the other replica, as a load balancer might."""
    ports = cycle(api.port for api in cluster.apis[:2])

    def reroute(request):
        request.url = request.url.copy_with(port=next(ports))

    return reroute


@pytest.fixture
def client(cluster, balance):
    """OpenAI's own client."""
    http = httpx2.Client(trust_env=False, event_hooks={"request": [balance]})
    with openai.OpenAI(base_url=f"{cluster.url}/v1", api_key=cluster.token, http_client=http) as client:
        yield client


@pytest.fixture
def connect(cluster, balance):
    """Opens MCP's own client."""

    async def reroute(request):
        balance(request)

    @asynccontextmanager
    async def connect(headers=(), **options):
        headers = {"Authorization": f"Bearer {cluster.token}", **dict(headers)}
        async with (
            httpx2.AsyncClient(
                headers=headers, event_hooks={"request": [reroute]}, trust_env=False, timeout=60
            ) as http,
            Client(streamable_http_client(f"{cluster.url}/mcp", http_client=http), **options) as client,
        ):
            yield client

    return connect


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
