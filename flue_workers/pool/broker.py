"""Turns FLUE_REDIS_URL into Celery's broker settings."""

from typing import Any
from urllib.parse import quote

from kombu import Exchange, Queue

from flue_workers.coordination.address import RedisAddress, parse_address

_TIME_LIMITS = {"socket_connect_timeout": 2, "socket_timeout": 5}
_REDIS_PORT = 6379


def broker_configuration(redis_url: str, prefix: str) -> dict[str, Any]:
    address = parse_address(redis_url)
    transport_options: dict[str, Any] = {
        "global_keyprefix": prefix,
        # The ledger sends lost work again, so a copy of each message in Redis would only cost time.
        "ack_emulation": False,
        "priority_steps": [0],
        **_TIME_LIMITS,
        "socket_keepalive": True,
        "health_check_interval": 5,
        # Only the consumer waits for Redis. Any other use fails at once.
        "max_retries": 0,
    }
    if sentinels := address.sentinels:
        transport_options["master_name"] = sentinels.master_name
        transport_options["sentinel_kwargs"] = sentinels.options | _TIME_LIMITS
    return {
        "broker_url": _broker_url(address),
        "broker_use_ssl": address.tls_options or False,
        "broker_transport_options": transport_options,
    }


def _broker_url(address: RedisAddress) -> str:
    options = address.options
    username, password = (quote(options.get(name, ""), safe="") for name in ("username", "password"))
    login, database = f"{username}:{password}@" if username or password else "", options.get("db", 0)
    if "path" in options:
        return f"redis+socket://{login}{options['path']}?virtual_host={database}"
    if address.sentinels:
        scheme, hosts = "sentinel", address.sentinels.hosts
    else:
        scheme = "rediss" if address.uses_tls else "redis"
        hosts = [(options.get("host", "localhost"), options.get("port", _REDIS_PORT))]
    return ";".join(
        f"{scheme}://{login}{f'[{host}]' if ':' in host else host}:{port}/{database}" for host, port in hosts
    )


def plain_queue(name: str) -> Queue:
    """A bare Redis list. Declaring it would store a binding that outlives the worker."""
    return Queue(name, Exchange(name), routing_key=name, no_declare=True)
