"""Tells Flower about attempts whose worker died. That worker cannot, so they would stay STARTED for ever."""

import asyncio
import logging
from collections.abc import Sequence

from celery import Celery
from kombu.exceptions import KombuError

from flue_workers.conversation.timeline import Attempt
from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.effects import Effect, Interrupted
from flue_workers.ledger.submissions import attempts

log = logging.getLogger(__name__)

_LOSS = "WorkerLostError('Its worker stopped answering.')"
#: Recovery comes first, and needs the same connections.
_DELAY_SECONDS = 1


class LostTasks:
    def __init__(self, celery: Celery, stores: Stores) -> None:
        self._celery = celery
        self._stores = stores
        self._unreported: list[str] = []
        self._reporting: asyncio.Task[None] | None = None

    def after_commit(self, done: Sequence[Effect]) -> None:
        lost = [each for each in done if isinstance(each, Interrupted) and each.reason == "worker_lost"]
        self._unreported += [each.submission.id for each in lost]
        if lost and (self._reporting is None or self._reporting.done()):
            self._reporting = asyncio.create_task(self._report())

    async def _report(self) -> None:
        while self._unreported:
            await asyncio.sleep(_DELAY_SECONDS)
            submissions, self._unreported = self._unreported, []
            try:
                found = await self._stores.read(attempts.of_submissions, submissions)
                lost = [attempt for attempt in found if attempt.reason == "worker_lost"]
                await asyncio.to_thread(self._send_events, lost)
            except (LedgerUnavailable, KombuError, OSError) as error:
                log.warning("Could not tell Flower about %d lost attempts: %s", len(submissions), error)

    def _send_events(self, lost: list[Attempt]) -> None:
        with (
            self._celery.connection_for_write() as connection,
            self._celery.events.Dispatcher(connection) as dispatcher,
        ):
            for attempt in lost:
                # In the lost worker's name, or Flower would move the task to this one.
                dispatcher.hostname = attempt.worker
                dispatcher.send("task-failed", uuid=attempt.task_id, exception=_LOSS, traceback="")
