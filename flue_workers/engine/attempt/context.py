"""What every attempt has, whatever kind of submission it runs: its claim, and the means to stop it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flue_workers.conversation.inputs import Message
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine.attempt.supervision import Stop, Supervised
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.submissions.attempts import Started
from flue_workers.ledger.submissions.settling import SettleRequest
from flue_workers.ledger.waits.parking import Parking

#: Of the shutdown grace, the part that is left for the handover itself.
_HANDOVER_SHARE = 0.1


@dataclass(frozen=True)
class Postponed:
    """The submission should give up its slot, and run again after this long."""

    seconds: float


#: How far an attempt's work has got when it returns.
Result = Settlement | Parking | Postponed


class AttemptContext:
    def __init__(self, runtime: Runtime, started: Started) -> None:
        self.runtime = runtime
        self.submission = started.submission
        self.claim = started.submission.claim
        #: Without its attachments' bytes.
        self.message = Message.from_stored(started.inputs[0].message)
        contents = Contents(started.instance, started.initial_data, started.state)
        self.instance = LiveInstance(
            runtime, contents, self.claim, caller=self.message.caller, context=self.message.context
        )
        self.definition = self.instance.definition
        self.supervised = Supervised[Result](
            started.time_left, runtime.settings.hard_limit_grace, runtime.retire_process
        )
        self._running: set[str] = set()
        if self.submission.abort_requested:
            self.supervised.stop(Stop.ABORT)
        elif started.time_left <= 0:
            self.supervised.stop(Stop.DEADLINE)

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """During the block, an abort, a lost claim or a shutdown stops the work."""
        self.runtime.on_drain.add(self._drain)
        if self.runtime.is_draining:
            self._drain()
        try:
            with self.runtime.claim_watch.watching(self.claim, self.supervised.stop):
                yield
        finally:
            self.runtime.on_drain.discard(self._drain)

    async def begin_call(self, call_id: str) -> None:
        """Mark the start of user code that a shutdown should let finish, such as a tool call."""
        if self.runtime.is_draining:
            # Left for the next worker, where it is sure of the time to finish.
            await asyncio.Event().wait()
        self._running.add(call_id)

    def end_call(self, call_id: str) -> None:
        self._running.discard(call_id)
        if self.runtime.is_draining and not self._running:
            self.supervised.stop(Stop.HANDOVER)

    def _drain(self) -> None:
        if self._running:
            grace = self.runtime.settings.shutdown_grace * (1 - _HANDOVER_SHARE)
            asyncio.get_running_loop().call_later(grace, self.supervised.stop, Stop.HANDOVER)
        else:
            self.supervised.stop(Stop.HANDOVER)


class Attempt(AttemptContext, ABC):
    """What `attempt` needs from each kind of submission. The defaults suit one that has no stream."""

    @abstractmethod
    async def work(self) -> Result:
        """Run the user's code as far as it can go."""

    async def commit(self) -> None:
        """Store all that has been written, before the claim is given up."""

    async def settle(self, settlement: Settlement) -> Settlement | None:
        """Gives the settlement that was stored, or None if new input means that the work must go on."""
        settled = await self.runtime.group_commit.settle(SettleRequest(self.claim, settlement))
        assert settled != "more input"
        return settled

    def abandon(self) -> None:
        """Drop whatever has not been stored."""
