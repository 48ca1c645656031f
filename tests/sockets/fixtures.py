"""Fixtures that the socket tests and the children's tests share."""

import pytest

from tests.sockets.client import Clients


@pytest.fixture
async def clients():
    async with Clients() as opened:
        yield opened
