"""The stores as hosts offer them: behind a pooler, over TLS with passwords, and Valkey."""

import os

import pytest
import trustme

from flue_workers.errors import LedgerUnavailable, SetupError
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.postgresql_connector import Connector
from tests.production.deployment import APP, ATTACHMENT, REFUND, STOCK, TOKEN, Tenant, open_approval
from tests.production.servers import PASSWORD, QUOTED_PASSWORD, PgBouncer, TlsRedis, Valkey
from tests.support import PostgresServer, query, words


def exercise(cluster):
    tenant = Tenant(cluster)
    chats = [tenant.conversation() for _ in range(4)]
    receipts = [chat.send(f"tokens=5 {STOCK} {REFUND}", attachments=[ATTACHMENT]) for chat in chats]
    for chat, receipt in zip(chats, receipts, strict=True):
        assert chat.request("POST", f"/approvals/{open_approval(chat)}", json={"approved": True}).is_success
        assert (chat.wait(receipt)["outcome"], chat.text()) == ("completed", words(5))
        assert chat.request("DELETE").json() == {"deleted": True}
    assert "Traceback" not in cluster.logs()


def test_it_migrates_and_runs_behind_pgbouncer_in_transaction_mode(make_cluster, postgres_url):
    with (
        PgBouncer(postgres_url) as pooler,
        make_cluster(APP, token=TOKEN, database_url=pooler.url) as cluster,
    ):
        exercise(cluster.start())


@pytest.mark.parametrize(("option", "keeps"), [("", True), ("?prepared_statements=off", False)])
async def test_a_direct_connection_keeps_its_prepared_statements(postgres_url, option, keeps):
    connection = await Connector(postgres_url + option).connect()
    assert bool(await connection.fetchval("SELECT count(*) FROM pg_prepared_statements")) == keeps
    await connection.close()


def test_it_runs_on_valkey(make_cluster):
    with Valkey() as valkey, make_cluster(APP, token=TOKEN, redis_url=valkey.url) as cluster:
        exercise(cluster.start())
        assert valkey.client().info()["server_name"] == "valkey"


@pytest.mark.timeout(300)
async def test_it_runs_over_verified_tls_with_awkward_passwords(make_cluster, tmp_path):
    authority, trusted, stranger = trustme.CA(), tmp_path / "ca.pem", tmp_path / "stranger.pem"
    authority.cert_pem.write_to_path(trusted)
    trustme.CA().cert_pem.write_to_path(stranger)
    certificate = authority.issue_cert("127.0.0.1")
    postgres = PostgresServer(ssl="on", ssl_cert_file="../server.pem", ssl_key_file="../server.pem")
    pem, owner = postgres.directory / "server.pem", postgres.directory.stat()
    certificate.private_key_and_cert_chain_pem.write_to_path(pem)
    pem.chmod(0o600)
    os.chown(pem, owner.st_uid, owner.st_gid)

    with postgres, TlsRedis(certificate) as redis:
        query(postgres.url(), f"CREATE ROLE shop LOGIN PASSWORD '{PASSWORD}'")
        query(postgres.url(), "CREATE DATABASE shop OWNER shop")
        ledger = f"postgresql://shop:{QUOTED_PASSWORD}@127.0.0.1:{postgres.port}/shop?sslmode=verify-full"
        broker = f"rediss://:{QUOTED_PASSWORD}@127.0.0.1:{redis.port}/3"
        urls = {
            "database_url": f"{ledger}&sslrootcert={trusted}",
            "redis_url": f"{broker}?ssl_ca_certs={trusted}",
        }
        with make_cluster(APP, token=TOKEN, **urls) as cluster:
            exercise(cluster.start())
            sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'shop'"
            assert query(postgres.url(), f"SELECT DISTINCT ssl FROM {sessions}") == [(True,)]
            assert PASSWORD not in cluster.logs() and QUOTED_PASSWORD not in cluster.logs()
        with pytest.raises(LedgerUnavailable, match="certificate verify failed"):
            await migrate(f"{ledger}&sslrootcert={stranger}")


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("sslmode=sure", "sslmode"),
        ("pgbouncer=true", "pgbouncer"),
        ("ssl=require", "ssl"),
        ("prepared_statements=1", "on or off"),
    ],
)
async def test_a_wrong_option_in_the_database_url_is_named(postgres_url, option, named):
    with pytest.raises(SetupError, match=f"FLUE_DATABASE_URL.*{named}"):
        await migrate(f"{postgres_url}?{option}")


async def migrate(url):
    database = open_database(url)
    try:
        await migrations.migrate(database)
    finally:
        await database.close()
