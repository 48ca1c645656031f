import pytest

from tests.builders.helpers import LEASE


@pytest.fixture(scope="package")
def cluster(open_cluster):
    """Shared by the folder. A test that kills its worker starts another."""
    with open_cluster("tests/builders/agents.py", env=LEASE) as cluster:
        yield cluster.start()
