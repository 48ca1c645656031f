import pytest

from tests.support import Cluster


@pytest.fixture
def machine(model):
    """Somewhere to run commands, with no stores configured."""
    with Cluster(model=model) as cluster:
        yield cluster
