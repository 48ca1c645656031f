import pytest


@pytest.fixture(scope="module")
def ledger_url(postgres_server):
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def flue_engine(ledger_url, monkeypatch):
    # Imported here, since it needs a release of Pydantic AI that has the suite.
    from tests.durable_exec.engine import Engine

    # A case whose library is missing then fails, where it would be skipped.
    monkeypatch.setenv("PYDANTIC_AI_REQUIRE_CONFORMANCE_EXTRAS", "1")
    return Engine(ledger_url)
