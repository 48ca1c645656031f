"""A private Redis. It starts in milliseconds, so every test can have one of its own."""

import shutil

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.store_server import StoreServer

_QUICK_SYNC = ("--repl-diskless-sync-delay", "0")


class RedisServer(StoreServer):
    """It saves nothing, so it comes back empty from a restart."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def client(self, password=None):
        once = Retry(NoBackoff(), 0)
        return redis.Redis.from_url(self.url, password=password, decode_responses=True, retry=once)

    def keys(self, pattern="*"):
        with self.client() as client:
            return sorted(client.keys(pattern))

    def flush(self):
        with self.client() as client:
            client.flushall()

    def follow(self, primary):
        """Become a replica of that server, or with None a primary."""
        with self.client() as client:
            client.replicaof(*(("127.0.0.1", primary.port) if primary else ("NO", "ONE")))

    def _command(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        assert program, "redis-server is not on PATH. ./ops/test installs it."
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *_QUICK_SYNC]

    def _answers(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False
