"""PostgreSQL URLs as libpq and hosted services write them."""

import socket

import pytest
import trustme

from flue_workers.errors import LedgerUnavailable, SetupError
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.postgresql_connector import Connector
from flue_workers.ledger.db.postgresql_url import parse_url
from tests.production.servers import tls_postgres
from tests.support import free_port

AUTHORITY = trustme.CA()


@pytest.fixture(scope="module")
def tls_url():
    with tls_postgres(AUTHORITY.issue_cert("127.0.0.1")) as server:
        yield server.url()


@pytest.fixture
def authority_file():
    with AUTHORITY.cert_pem.tempfile() as path:
        yield path


async def reach(url):
    database = open_database(url)
    try:
        await database.check_writable()
    finally:
        await database.close()
    return database


async def ask(url, sql):
    connection = await Connector(parse_url(url)).connect()
    try:
        return await connection.fetchval(sql)
    finally:
        await connection.close()


@pytest.mark.parametrize(
    "options",
    [
        "sslrootcert=system",
        "sslmode=verify-full&sslrootcert=system",
        "sslmode=require&channel_binding=require",
    ],
)
async def test_the_systems_authorities_decide(tls_url, authority_file, monkeypatch, options):
    with pytest.raises(LedgerUnavailable, match="certificate verify failed"):
        await reach(f"{tls_url}?{options}")
    monkeypatch.setenv("SSL_CERT_FILE", authority_file)
    await reach(f"{tls_url}?{options}")
    with pytest.raises(LedgerUnavailable, match="mismatch"):
        await reach(f"{tls_url.replace('127.0.0.1', 'localhost')}?{options}")


async def test_channel_binding_is_met_by_a_full_check_and_the_operator_is_told(tls_url, authority_file):
    options = f"sslmode=require&channel_binding=require&sslrootcert={authority_file}"
    assert "verify-full" in (await reach(f"{tls_url}?{options}")).notice
    with pytest.raises(LedgerUnavailable, match="mismatch"):
        await reach(f"{tls_url.replace('127.0.0.1', 'localhost')}?{options}")
    assert (await reach(f"{tls_url}?channel_binding=prefer&gssencmode=disable")).notice is None


@pytest.mark.parametrize(
    "options", ["ssl=true", "ssl=require", "channel_binding=require", "sslrootcert=system"]
)
async def test_a_url_that_asks_for_tls_never_goes_without(postgres_url, options):
    with pytest.raises(LedgerUnavailable, match="rejected SSL"):
        await reach(f"{postgres_url}?{options}")


async def test_keepalives_reach_the_socket(postgres_url):
    async def socket_options(options):
        connection = await Connector(parse_url(f"{postgres_url}?{options}")).connect()
        wanted = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE), (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL)]
        found = [connection.socket.getsockopt(*each) for each in wanted]
        await connection.close()
        return bool(found[0]), found[1]

    assert await socket_options("keepalives=1&keepalives_idle=30&keepalives_interval=7") == (True, 7)
    assert not (await socket_options("keepalives=0"))[0]


async def test_the_servers_own_settings_are_passed_on(postgres_url):
    url = f"{postgres_url}?application_name=my%20shop&options=-c%20work_mem%3D5MB"
    assert await ask(url, "SELECT current_setting('application_name') || current_setting('work_mem')") == (
        "my shop5MB"
    )


async def test_connect_timeout_counts_for_each_host(postgres_server):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hosts = f"127.0.0.1:{mute.getsockname()[1]},127.0.0.1:{free_port()},127.0.0.1"
        url = postgres_server.url().replace("127.0.0.1", hosts) + "?connect_timeout=1"
        assert parse_url(url).connect_timeout == 1
        assert await ask(url, "SELECT inet_server_port()") == postgres_server.port


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("sslmode=sure", "sslmode"),
        ("prepared_statements=maybe", "on or off"),
        ("connect_timeout=soon", "connect_timeout"),
        ("channel_binding=yes", "channel_binding"),
        ("channel_binding=require&sslmode=disable", "needs TLS"),
        ("sslrootcert=system&sslmode=require", "verify-full"),
        ("sslrootcert=system&sslcrl=revoked.pem", "sslcrl"),
        ("gssencmode=require", "gssencmode"),
        ("require_auth=scram-sha-256", "require_auth"),
    ],
)
async def test_an_option_that_cannot_be_honoured_is_named(postgres_url, option, named):
    with pytest.raises(SetupError, match=f"FLUE_DATABASE_URL.*{named}"):
        await reach(f"{postgres_url}?{option}")
