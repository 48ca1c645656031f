"""Everything that one event loop needs to serve an app."""

import asyncio
from collections.abc import Callable
from functools import partial

from flue_workers.address import Address
from flue_workers.app import App
from flue_workers.coordination.rate_limit import RateLimit
from flue_workers.engine.attempt.claim_watch import ClaimWatch
from flue_workers.engine.attempt.group_commit import GroupCommit
from flue_workers.engine.attempt.history_cache import HistoryCache
from flue_workers.engine.attempt.threads import TracedThreads
from flue_workers.engine.batcher import Batcher, or_each_alone
from flue_workers.engine.dispatch.retention import Retention
from flue_workers.engine.dispatch.roster import Roster
from flue_workers.engine.instance.broadcasts import Broadcasts
from flue_workers.engine.instance.state import StateEditor
from flue_workers.engine.lifespan import Lifespan
from flue_workers.engine.monitoring import trace_export
from flue_workers.engine.monitoring.lost_spans import LostSpans
from flue_workers.engine.monitoring.metrics import FENCED, Metrics
from flue_workers.engine.monitoring.search_indexer import SearchIndexer
from flue_workers.engine.monitoring.socket_census import SocketCensus
from flue_workers.engine.providers.models import Models
from flue_workers.engine.readers import Readers
from flue_workers.engine.stores import P, Stores, T, Verb
from flue_workers.engine.webhooks.delivery import Deliverer
from flue_workers.engine.workflows.cron import Crons
from flue_workers.errors import InstanceDeleted, Refusal, Superseded
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted, admit_many
from flue_workers.settings import Settings

_SPARE_THREADS = 32


class Runtime(Stores):
    def __init__(
        self,
        app: App,
        settings: Settings,
        *,
        retire_process: Callable[[], None] | None = None,
        connections: int | None = None,
    ) -> None:
        """A process that runs attempts gives `retire_process`, which asks for it to be replaced."""
        super().__init__(settings, connections=connections)
        app.check()
        trace_export.start()
        self.app = app
        self.roster = Roster(self)
        self.admissions = Batcher[tuple[Address, AdmitRequest], Admitted | Refusal | None](
            partial(or_each_alone, lambda requests: self.write(admit_many, requests, settings))
        )
        self.crons = Crons(self, app)
        self.deliverer = Deliverer(self)
        self.readers = Readers(self)
        self.broadcasts = Broadcasts(self.bus)
        self.states = StateEditor(self)
        self.group_commit = GroupCommit(self)
        self.claim_watch = ClaimWatch(self)
        self.history_cache = HistoryCache()
        self.metrics = Metrics(self.redis)
        self._lost_spans = LostSpans(self)
        self.after_commit += [self.metrics.after_commit, self._lost_spans.after_commit]
        self.socket_census = SocketCensus(self.redis)
        self.retention = Retention(self, self.socket_census)
        self.search_indexer = SearchIndexer(self)
        self.models = Models()
        self.threads = TracedThreads(settings.slots + _SPARE_THREADS, "tool")
        self.rate_limits = {
            name: RateLimit(self.redis, name, rate) for name, rate in app.model_rate_limits.items()
        }
        self.retire_process = retire_process or (lambda: None)
        self._runs_attempts = retire_process is not None
        self.lifespan = Lifespan(app)
        self.is_draining = False
        self.on_drain: set[Callable[[], None]] = set()

    async def start(self) -> None:
        if self._runs_attempts:
            asyncio.get_running_loop().set_default_executor(self.threads)

    async def write(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await super().write(verb, *args, **kwargs)
        except Superseded as refusal:
            if not isinstance(refusal, InstanceDeleted):
                self.metrics.count(FENCED)
            raise

    def drain(self) -> None:
        """Have each attempt hand its submission over as soon as it has no tool running."""
        self.is_draining = True
        for hand_over in tuple(self.on_drain):
            hand_over()

    async def close(self) -> None:
        await self.lifespan.leave()
        await self.claim_watch.close()
        await self.readers.close()
        await self.models.close()
        await self.socket_census.close()
        await self.retention.close()
        await self.search_indexer.close()
        await self._lost_spans.close()
        await trace_export.flush()
        self.metrics.flush()
        await super().close()
