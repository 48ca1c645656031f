"""A runtime with no Redis, which can be killed. The engine needs only the ledger to be correct."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flue_workers.app import App
from flue_workers.coordination.bus import Bus, Listener
from flue_workers.coordination.link import RedisLink, RedisUnavailable
from flue_workers.engine.runtime import Runtime
from flue_workers.engine.stores import P, T, Verb
from flue_workers.engine.workflows.cron import Crons
from flue_workers.errors import LedgerUnavailable, Superseded
from flue_workers.ledger.db.sqlite import SQLite
from flue_workers.settings import Settings


class _NoLink(RedisLink):
    def post(self, *command: str | int | float) -> None:
        pass

    async def ask(self, *command: str | int | float) -> Any:
        raise RedisUnavailable("A crash test has no Redis.")


class _NoBus(Bus):
    def subscribe(self, channel: str, listener: Listener) -> None:
        pass

    def unsubscribe(self, channel: str, listener: Listener) -> None:
        pass


class OfflineRuntime(Runtime):
    def __init__(self, app: App, ledger: Path, clock: Callable[[], float]) -> None:
        # Built without reading FLUE_* variables, which may name a developer's real stores and webhooks.
        unused = f"unix://{ledger.with_name('no-redis')}"
        self._no_link = _NoLink(unused, "")
        super().__init__(app, Settings.model_construct(database_url=f"sqlite:///{ledger}", redis_url=unused))
        self.ledger = SQLite(ledger, clock)
        self.bus = _NoBus(self.redis)
        self.rate_limits.clear()
        self.after_commit.clear()
        self.crons = Crons(self, App())  # Only the scenario starts a workflow.
        #: Once set, nothing more reaches the ledger, however the code goes on to unwind.
        self.is_killed = False

    @property
    def redis(self) -> RedisLink:
        return self._no_link

    @redis.setter
    def redis(self, _: RedisLink) -> None:
        """The real link is dropped as it is made, before any part of the runtime can keep it."""

    async def write(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        if self.is_killed:
            raise Superseded("The worker was killed.")
        return await super().write(verb, *args, **kwargs)

    async def write_statement(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        if self.is_killed:
            raise LedgerUnavailable("The worker was killed.")
        return await super().write_statement(verb, *args, **kwargs)

    async def close(self) -> None:
        self.is_killed = True
        await super().close()
        self.threads.shutdown(wait=False)
