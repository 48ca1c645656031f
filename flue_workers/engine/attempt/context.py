"""What every attempt has, whatever kind of submission it runs: its claim, and the means to stop it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.usage import Usage
from flue_workers.engine.attempt.supervision import Stop, Supervised
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.engine.instance.scope import Scope
from flue_workers.engine.providers import failures
from flue_workers.engine.runtime import Runtime
from flue_workers.engine.workflows.activity import Activity, Task
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.engine.workflows.waiter import Waiter
from flue_workers.errors import LedgerUnavailable, StateLockLost, Superseded
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.submissions import retries, steps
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
        #: The failed submissions that this one retries, whose finished steps it keeps.
        self.retried = retries.retried_ids(started.inputs[0].message)
        self.scopes: dict[str, Scope] = {}
        self._running: set[str] = set()
        if self.submission.abort_requested:
            self.supervised.stop(Stop.ABORT)
        elif started.time_left <= 0:
            self.supervised.stop(Stop.DEADLINE)

    # These two are made on first use, because most replies take no steps.

    @cached_property
    def step_log(self) -> StepLog:
        return StepLog(self.runtime, self.runtime.group_commit.save_step, self.submission, self.retried)

    @cached_property
    def waiter(self) -> Waiter:
        return Waiter(
            self.runtime, self.claim, self.step_log, self._activities, lambda: self.supervised.stop(Stop.PARK)
        )

    @property
    def reply_id(self) -> str | None:
        return None

    @property
    def spent(self) -> Usage | None:
        """None if only the submission's row counts it."""
        return None

    @property
    def max_step_bytes(self) -> int:
        return self.runtime.settings.max_tool_result_bytes

    @property
    def is_stopping(self) -> bool:
        return bool(self.supervised.stops)

    def check_running(self) -> None:
        """Code that will be replayed must do nothing more as it unwinds, as from a `finally` block."""
        if self.supervised.stops & {Stop.PARK, Stop.HANDOVER}:
            raise asyncio.CancelledError

    def show_once(self, key: str, *chunks: Json) -> None:
        """Add to the reply, unless an earlier attempt did so under this key."""
        raise RuntimeError("A callback writes no reply, so it cannot add to one.")

    async def commit_if_large(self) -> None:
        """Keep batches small, since each reader holds a whole one until its client has taken it."""

    def adopt(self, task: Task) -> None:
        self.supervised.adopt(task)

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

    def _activities(self) -> list[Activity] | None:
        """None while a call is running outside its scope, as when its result is being stored."""
        return (
            [scope.activity for scope in self.scopes.values()]
            if self._running <= self.scopes.keys()
            else None
        )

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

    async def replay(self, scope: Scope, code: Callable[[], Awaitable[Settlement]]) -> Result:
        """Run a callback or a workflow from its first line."""
        try:
            with scope.entered(scope.identity), self.instance.as_current():
                return await code()
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if self.is_stopping or isinstance(error, Superseded):
                raise
            # The state's lock lapsed during an outage, so the edit was not stored. A replay makes it again.
            return Postponed(0) if isinstance(error, StateLockLost) else failures.settlement_for(error)

    async def clean_up(self) -> None:
        """The submission has completed, so nothing will replay it."""
        if "step_log" in vars(self) and self.step_log.has_effects:
            with suppress(LedgerUnavailable):
                await self.runtime.write_statement(steps.forget_effects, self.submission.id)

    def abandon(self) -> None:
        """Drop whatever has not been stored."""
        if "waiter" in vars(self):
            self.waiter.close()
