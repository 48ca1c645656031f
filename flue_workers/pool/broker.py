"""Turns a redis-py URL into Celery's broker settings, so that both clients reach the same server alike."""

from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from kombu import Exchange, Queue

from flue_workers.errors import SetupError


def broker_configuration(redis_url: str, prefix: str) -> dict[str, Any]:
    url = urlsplit(redis_url)
    query = dict(parse_qsl(url.query))
    username = unquote(url.username or "") or query.get("username", "")
    password = unquote(url.password or "") or query.get("password", "")
    login = f"{quote(username, safe='')}:{quote(password, safe='')}@" if username or password else ""
    if url.scheme == "unix":
        broker_url = f"redis+socket://{login}{url.path}?virtual_host={query.get('db', '0')}"
    elif url.scheme in ("redis", "rediss"):
        address = url.netloc.rpartition("@")[2]
        broker_url = f"{url.scheme}://{login}{address}/{query.get('db') or url.path.strip('/') or '0'}"
    else:
        raise SetupError("FLUE_REDIS_URL is not valid. Give it a redis://, rediss:// or unix:// URL.")
    return {
        "broker_url": broker_url,
        "broker_use_ssl": _tls_options(query) if url.scheme == "rediss" else False,
        "broker_transport_options": {
            "global_keyprefix": prefix,
            # The ledger sends lost work again, so a copy of each message in Redis would only cost time.
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
            "socket_keepalive": True,
            "health_check_interval": 5,
            # Only the consumer waits for Redis. Any other use fails at once.
            "max_retries": 0,
        },
    }


def _tls_options(query: dict[str, str]) -> dict[str, object]:
    """kombu checks no certificate unless it is told to, while redis-py does by default."""
    options: dict[str, object] = {name: value for name, value in query.items() if name.startswith("ssl_")}
    options.setdefault("ssl_cert_reqs", "required")
    options["ssl_check_hostname"] = query.get("ssl_check_hostname", "").lower() not in ("0", "false", "no")
    return options


def plain_queue(name: str) -> Queue:
    """A bare Redis list. Declaring it would store a binding that outlives the worker."""
    return Queue(name, Exchange(name), routing_key=name, no_declare=True)
