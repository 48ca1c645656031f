"""The stores as hosts offer them: behind a pooler, over TLS with passwords, and Valkey."""

import pytest
import trustme

from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger import migrations
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.postgresql_connector import Connector
from flue_workers.ledger.db.postgresql_url import parse_url
from tests.production.deployment import APP, ATTACHMENT, REFUND, STOCK, TOKEN, Tenant, open_approval
from tests.production.servers import PASSWORD, QUOTED_PASSWORD, PgBouncer, TlsRedis, Valkey, tls_postgres
from tests.support import query, words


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


@pytest.mark.parametrize(
    ("option", "keeps"),
    [
        ("", True),
        ("?prepared_statements=off", False),
        ("?pgbouncer=true", False),
        ("?pgbouncer=true&prepared_statements=on", True),
    ],
)
async def test_a_direct_connection_keeps_its_prepared_statements(postgres_url, option, keeps):
    connection = await Connector(parse_url(postgres_url + option)).connect()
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
    with tls_postgres(certificate) as postgres, TlsRedis(certificate) as redis:
        query(postgres.url(), f"CREATE ROLE shop LOGIN PASSWORD '{PASSWORD}'")
        query(postgres.url(), "CREATE DATABASE shop OWNER shop")
        ledger = f"postgresql://shop:{QUOTED_PASSWORD}@127.0.0.1:{postgres.port}/shop?sslmode=verify-full"
        broker = f"rediss://:{QUOTED_PASSWORD}@127.0.0.1:{redis.port}/3"
        urls = {
            "database_url": f"{ledger}&sslrootcert={trusted}",
            "redis_url": f"{broker}?ssl_ca_certs={trusted}&ssl_cert_reqs=CERT_REQUIRED",
        }
        with make_cluster(APP, token=TOKEN, **urls) as cluster:
            exercise(cluster.start())
            sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'shop'"
            assert query(postgres.url(), f"SELECT DISTINCT ssl FROM {sessions}") == [(True,)]
            assert PASSWORD not in cluster.logs() and QUOTED_PASSWORD not in cluster.logs()
        with pytest.raises(LedgerUnavailable, match="certificate verify failed"):
            await migrate(f"{ledger}&sslrootcert={stranger}")


async def migrate(url):
    database = open_database(url)
    try:
        await migrations.migrate(database)
    finally:
        await database.close()
