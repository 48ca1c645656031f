"""The protocol checks that drive the published `agents` client. They live beside the checkout, if at all."""

import pytest

from tests.support import ROOT, Cluster

CHECK = ROOT.parent / "shared/checks/agents_client.mjs"

pytestmark = pytest.mark.skipif(not CHECK.exists(), reason="../shared/checks is absent")


def assert_every_case_passes(cluster):
    env = {"NODE_MODULES_DIR": ROOT / "tests/npm", "TOKEN": cluster.token}
    hosts = [f"127.0.0.1:{api.port}" for api in cluster.apis]
    check = cluster.run(CHECK, *hosts, program="node", env=env)
    assert check.exit_code == 0, check.log()
    assert " passed, 0 failed" in check.log()


def test_agents_client_on_dev(model):
    with Cluster(model=model) as cluster:
        cluster.dev()
        assert_every_case_passes(cluster)


def test_agents_client_on_postgres_with_two_replicas(make_cluster):
    assert_every_case_passes(make_cluster(token="operator-secret").start(apis=2, workers=0))
