import pytest

from tests.workflows.runs import APP


@pytest.fixture(scope="module")
def cluster(open_cluster):
    # A long lease, so that a crowded machine is not taken for a crash.
    with open_cluster(APP, env={"FLUE_LEASE": 30}) as cluster:
        yield cluster.start()
