"""Redis URLs as redis-py, Celery and hosted services write them."""

import pytest
import trustme
from celery import Celery
from kombu.exceptions import OperationalError

from flue_workers.coordination.address import parse_address
from flue_workers.coordination.link import RedisLink, RedisUnavailable
from flue_workers.errors import SetupError
from flue_workers.pool.broker import broker_configuration
from tests.production.servers import QUOTED_PASSWORD, Sentinel, TlsRedis


async def ping(url):
    link = RedisLink(url, "flue:")
    try:
        return await link.ask("PING")
    finally:
        await link.close()


async def test_certificates_are_checked_in_either_spelling_unless_that_is_turned_off():
    with TlsRedis(trustme.CA().issue_cert("127.0.0.1")) as redis:
        url = f"rediss://:{QUOTED_PASSWORD}@127.0.0.1:{redis.port}"
        for check in ("", "?ssl_cert_reqs=CERT_REQUIRED", "?ssl_cert_reqs=required"):
            with pytest.raises(RedisUnavailable, match="certificate verify failed"):
                await ping(url + check)
        assert await ping(f"{url}?ssl_cert_reqs=CERT_NONE") and await ping(f"{url}?ssl_cert_reqs=none")


def test_celerys_url_for_a_unix_socket_is_understood():
    address = parse_address("redis+socket:///run/redis.sock?virtual_host=2")
    assert address == parse_address("unix:///run/redis.sock?db=2")


async def test_sentinels_and_their_primary_are_reached_over_checked_tls(tmp_path):
    def ping_as_celery(url):
        with Celery(set_as_current=False, **broker_configuration(url, "flue:")).connection() as connection:
            return connection.default_channel.client.ping()

    authority, trusted = trustme.CA(), tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(trusted)
    with TlsRedis(authority.issue_cert("127.0.0.1")) as redis, Sentinel(redis, "word", trusted) as sentinel:
        url = f"sentinel://:{QUOTED_PASSWORD}@127.0.0.1:{sentinel.port}"
        url += "?master_name=main&sentinel_password=word&ssl=true"
        assert await ping(f"{url}&ssl_ca_certs={trusted}") and ping_as_celery(f"{url}&ssl_ca_certs={trusted}")
        with pytest.raises(RedisUnavailable, match="certificate verify failed"):
            await ping(url)
        with pytest.raises(OperationalError, match="certificate verify failed"):
            ping_as_celery(url)


def test_each_sentinel_is_given_to_celery_with_the_login_and_database():
    url = "sentinel://:one@a;sentinel://[::1]:7/2?master_name=main"
    expected = "sentinel://:one@a:26379/2;sentinel://:one@[::1]:7/2"
    assert broker_configuration(url, "flue:")["broker_url"] == expected


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("amqp://host", "redis://"),
        ("redis://:se/cret@host", "percent-encode"),
        ("redis://host?ssl_cert_reqs=CERT_REQUIRED", "rediss://"),
        ("rediss://host?ssl_cert_reqs=CERT_SURE", "ssl_cert_reqs"),
        ("rediss://host?ssl_verify=true", "ssl_verify"),
        ("sentinel://host", "master_name"),
        ("sentinel://host?master_name=main&ssl_ca_certs=ca.pem", "ssl=true"),
    ],
)
def test_a_wrong_url_is_refused_with_its_fault_and_without_its_password(url, named):
    with pytest.raises(SetupError, match=f"FLUE_REDIS_URL.*{named}") as refusal:
        parse_address(url)
    assert "cret" not in str(refusal.value)
