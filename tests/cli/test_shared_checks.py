"""The protocol checks that drive the published `@flue/sdk`. They live beside the checkout, if at all."""

import pytest

from tests.support import ROOT, Cluster

CHECK = ROOT.parent / "shared/checks/flue_client.mjs"

pytestmark = pytest.mark.skipif(not CHECK.exists(), reason="../shared/checks is absent")


def assert_every_case_passes(cluster, model):
    env = {"NODE_MODULES_DIR": ROOT / "tests/npm", "TOKEN": cluster.token}
    check = cluster.run(CHECK, f"{cluster.url}/agents/probe", model.url, program="node", env=env)
    assert check.exit_code == 0, check.log()
    assert " passed, 0 failed" in check.log()


def test_flue_client_on_dev(model):
    with Cluster(model=model) as cluster:
        cluster.dev()
        assert_every_case_passes(cluster, model)


def test_flue_client_on_postgres_with_two_workers(make_cluster, model):
    assert_every_case_passes(make_cluster(token="operator-secret").start(workers=2), model)
