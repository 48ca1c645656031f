"""The protocol checks in tests/npm/checks, which drive the published `@flue/sdk` and `agents` clients."""

import pytest

from tests.support import ROOT, Cluster

CHECKS = ROOT / "tests/npm/checks"


@pytest.fixture(scope="module", params=["dev", "two of each on PostgreSQL"])
def cluster(request, open_cluster, model):
    if request.param == "dev":
        with Cluster(model=model) as cluster:
            cluster.dev()
            yield cluster
        return
    with open_cluster(token="operator-secret") as cluster:
        yield cluster.start(apis=2, workers=2)


def assert_every_case_passes(cluster, client, *arguments):
    check = cluster.run(
        CHECKS / client / "main.mjs", *arguments, program="node", env={"TOKEN": cluster.token}
    )
    assert check.exit_code == 0, check.log()
    assert " passed, 0 failed" in check.log()


def test_flue_sdk(cluster, model):
    assert_every_case_passes(cluster, "flue", f"{cluster.url}/agents/probe", model.url)


def test_agents_client(cluster):
    assert_every_case_passes(cluster, "agents", *(f"127.0.0.1:{api.port}" for api in cluster.apis))
