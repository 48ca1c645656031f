import pytest

from tests.sockets.client import Clients
from tests.users.people import Company


@pytest.fixture
def company(module_cluster):
    return Company(module_cluster)


@pytest.fixture
def ada(company):
    return company.user("ada", claims={"role": "customer"})


@pytest.fixture
def bob(company):
    return company.user("bob")


@pytest.fixture
def meg(company):
    return company.user("meg", claims={"role": "manager"}, staff=True)


@pytest.fixture
async def sockets():
    async with Clients() as clients:
        yield clients
