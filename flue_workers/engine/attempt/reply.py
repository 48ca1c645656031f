"""The reply that an attempt is writing: its inputs, its stream writer, and the means to stop it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_ai.messages import ModelRequestPart

from flue_workers.conversation import closing, settlements
from flue_workers.conversation.inputs import input_batch
from flue_workers.conversation.settlements import Settlement, SubmissionFailed
from flue_workers.engine import crash_points
from flue_workers.engine.attempt.history_cache import CachedHistory
from flue_workers.engine.attempt.stream_writer import StreamWriter
from flue_workers.engine.attempt.supervision import Stop, Supervised
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import stream
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import attempts, usage
from flue_workers.ledger.submissions.attempts import Input, Started
from flue_workers.ledger.waits import waits
from flue_workers.ledger.waits.waits import Call, Wait

#: Of the shutdown grace, the part that is left for the handover itself.
_HANDOVER_SHARE = 0.1


class ReplyContext:
    def __init__(self, runtime: Runtime, claim: Claim, started: Started, cached: CachedHistory) -> None:
        self.runtime = runtime
        self.claim = claim
        self.submission = started.submission
        self.instance_row = started.instance
        self.instance = LiveInstance(
            runtime, Contents(started.instance, started.initial_data, started.state), claim
        )
        self.definition = self.instance.definition
        self.supervised = Supervised[Settlement | list[Call]](
            started.time_left, runtime.settings.hard_limit_grace, runtime.retire_process
        )
        self.writer = StreamWriter(
            runtime.group_commit,
            claim,
            started,
            cached.memory,
            lambda: self.supervised.stop(Stop.SUPERSEDED),
        )
        self._cached = cached
        self._unapplied = [
            each for each in started.inputs if each.submission_id not in cached.memory.progress.inputs
        ]
        self._joined_seq = started.inputs[-1].seq
        self._seen_seq = self._joined_seq
        self._running_tools: set[str] = set()
        self._waits: list[Wait] | None = None
        if self.submission.abort_requested:
            self.supervised.stop(Stop.ABORT)
        elif started.time_left <= 0:
            self.supervised.stop(Stop.DEADLINE)

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        self.runtime.on_drain.add(self._drain)
        if self.runtime.is_draining:
            self._drain()
        try:
            with self.runtime.claim_watch.watching(self.claim, self.supervised.stop):
                yield
        finally:
            self.runtime.on_drain.discard(self._drain)

    def apply_inputs(self) -> None:
        """Add the messages that are this reply's to answer, and that the stream does not hold yet."""
        while self._unapplied:
            each: Input = self._unapplied.pop(0)
            self.writer.add(input_batch(each.submission_id, each.message))
            crash_points.reached("input")

    def expect_input(self) -> None:
        self._seen_seq = 0

    async def join_inputs(self) -> list[ModelRequestPart]:
        """At a turn boundary, take in messages sent since. Returns them as the model should see them."""
        writer = self.writer
        if writer.last_write.admitted_seq <= self._seen_seq:
            return []
        # Recovery applies joined input at once, so the turn before it must be in the ledger first.
        await writer.commit()
        self._seen_seq = writer.last_write.admitted_seq
        self._unapplied += await self.runtime.write_with_retry(attempts.join, self.claim, self._joined_seq)
        self._joined_seq = self._unapplied[-1].seq if self._unapplied else self._joined_seq
        known = len(writer.memory.pending)
        self.apply_inputs()
        await self.fill_attachments()
        return writer.memory.pending[known:]

    async def fill_attachments(self) -> None:
        for item in self.writer.memory.attachments():
            if not item.data and (
                found := await self.runtime.write_with_retry(
                    stream.read_attachment, self.claim.instance, item.identifier
                )
            ):
                item.data = found[1]
                self._cached.size += len(item.data)

    async def waits(self) -> list[Wait]:
        """What this submission has waited for, with the answers."""
        if self._waits is None:
            is_first = self.submission.attempts == 1
            self._waits = (
                []
                if is_first
                else await self.runtime.write_with_retry(waits.of_submission, self.submission.id)
            )
        return self._waits

    async def check_budget(self, *, before_request: bool) -> None:
        submission, spent = self.submission, self.writer.memory.progress.usage
        if before_request and spent.requests >= self.definition.max_steps:
            raise SubmissionFailed(settlements.out_of_steps(self.definition.max_steps))
        if submission.max_tokens or submission.max_cost or submission.parent_id:
            await self.writer.commit()
            if settlement := await self.runtime.write_with_retry(
                usage.charge, self.claim, spent, needs_more=before_request
            ):
                raise SubmissionFailed(settlement)

    async def begin_tool(self, call_id: str) -> None:
        if self.runtime.is_draining:
            # Left for the next worker, where it is sure of the time to finish.
            await asyncio.Event().wait()
        self._running_tools.add(call_id)

    def end_tool(self, call_id: str) -> None:
        self._running_tools.discard(call_id)
        if self.runtime.is_draining and not self._running_tools:
            self.supervised.stop(Stop.HANDOVER)

    def started_calls(self) -> set[str]:
        return set(self.writer.memory.progress.tool_runs)

    def remember(self, settlement: Settlement, head: int) -> None:
        """Keep the settled memory for this conversation's next turn."""
        self._cached.memory.apply(closing.closed_note(settlement))
        self._cached.head = head
        self._cached.size += self.writer.noted_bytes
        self.runtime.history_cache.keep(self.claim.instance, self._cached)

    def _drain(self) -> None:
        if self._running_tools:
            grace = self.runtime.settings.shutdown_grace * (1 - _HANDOVER_SHARE)
            asyncio.get_running_loop().call_later(grace, self.supervised.stop, Stop.HANDOVER)
        else:
            self.supervised.stop(Stop.HANDOVER)
