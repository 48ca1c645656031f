"""The containers' health checks: `health.py URL`, `health.py worker` or `health.py broker`."""

import socket
import sys
from urllib.request import ProxyHandler, build_opener

TIMEOUT = 3


def is_healthy(subject: str) -> bool:
    if subject.startswith("http://"):
        with build_opener(ProxyHandler({})).open(subject, timeout=TIMEOUT):
            return True

    # A bare Celery app, because loading the real one every few seconds would cost a lot of CPU.
    from celery import Celery

    from flue_workers.pool.broker import broker_configuration
    from flue_workers.settings import Settings

    settings = Settings.load()
    celery = Celery()
    celery.conf.update(broker_configuration(settings.store_urls()[1], settings.redis_prefix))
    with celery.connection_for_write(connect_timeout=TIMEOUT) as connection:
        connection.ensure_connection(max_retries=0)
        if subject == "broker":
            return True
        on_this_host = f"*@{socket.gethostname()}"
        replies = celery.control.ping(
            connection=connection, pattern=on_this_host, matcher="glob", limit=1, timeout=TIMEOUT
        )
        return any("ok" in answer for reply in replies or () for answer in reply.values())


if __name__ == "__main__":
    sys.exit(0 if is_healthy(sys.argv[1]) else 1)
