"""The reply that an attempt is writing: its inputs, its budget and its stream writer."""

from contextlib import suppress
from functools import cached_property

from pydantic_ai.messages import BinaryContent, ModelRequestPart

from flue_workers.conversation import chunks, closing, redoing, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.conversation.inputs import Attachment, input_batch
from flue_workers.conversation.settlements import ReplyFailed, Settlement
from flue_workers.conversation.usage import Usage
from flue_workers.conversation.waits import Wait
from flue_workers.engine import crash_points
from flue_workers.engine.agent.request_log import RequestLog
from flue_workers.engine.attempt.context import AttemptContext
from flue_workers.engine.attempt.history_cache import CachedHistory
from flue_workers.engine.attempt.stream_writer import StreamWriter
from flue_workers.engine.attempt.supervision import Stop
from flue_workers.engine.runtime import Runtime
from flue_workers.engine.workflows.step_log import StepLog
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger import snapshots
from flue_workers.ledger.instances import attachments
from flue_workers.ledger.submissions import attempts, retries
from flue_workers.ledger.submissions.attempts import Started
from flue_workers.ledger.submissions.budgets import Charge
from flue_workers.ledger.submissions.steps import Step
from flue_workers.ledger.waits import waits

_LARGE_BATCH = 128 * 1024


class ReplyContext(AttemptContext):
    def __init__(self, runtime: Runtime, started: Started, cached: CachedHistory) -> None:
        super().__init__(runtime, started)
        self.writer = StreamWriter(
            runtime.group_commit,
            self.claim,
            started,
            cached.memory,
            lambda: self.supervised.stop(Stop.SUPERSEDED),
        )
        self.requests = RequestLog(self.writer)
        #: The `file` part of each file that this attempt has stored, by its id.
        self.stored_files: dict[str, Json] = {}
        self._cached = cached
        # A stateless call brings its whole history, and seldom has a second reply to keep that for.
        self._is_one_off = started.instance.unlisted and started.submission.seq == 1
        self._shown_bytes = 0
        self._unapplied = [
            each for each in started.inputs if each.submission_id not in cached.memory.progress.inputs
        ]
        self._joined_seq = started.inputs[-1].seq
        self._seen_seq = self._joined_seq
        self._waits: list[Wait] | None = None

    @cached_property
    def step_log(self) -> StepLog:
        log = super().step_log
        # The first release stored a tool's steps as notes.
        noted = self.writer.memory.progress.steps
        log.steps |= {key: Step(key, "", "completed", dumps(value)) for key, value in noted.items()}
        return log

    @property
    def reply_id(self) -> str | None:
        return self.writer.message_id

    @property
    def spent(self) -> Usage:
        return self.writer.memory.progress.usage

    def show_once(self, key: str, *shown: Json) -> None:
        self.check_running()
        if key not in self.writer.memory.progress.steps:
            self.writer.add(Batch(list(shown), [{"type": "step", "key": key, "value": None}]))
            self._shown_bytes += len(dumps(shown))

    async def commit_if_large(self) -> None:
        if self._shown_bytes >= _LARGE_BATCH:
            self._shown_bytes = 0
            await self.writer.commit()

    async def apply_inputs(self) -> None:
        """Add the messages that are this reply's to answer, and that the stream does not hold yet."""
        writer = self.writer
        while self._unapplied:
            submission_id, stored = self._unapplied[0].submission_id, self._unapplied[0].message
            if "redo" in stored:
                written = await self.runtime.write_with_retry(
                    retries.stream_for_redo, self.claim.instance, stored["redo"]["of"]
                )
                batch = redoing.redo_batch(written, submission_id, stored)
            else:
                batch = input_batch(submission_id, stored)
            if writer.transcript.reply is not None:
                batch.chunks.append(chunks.joined(writer.transcript.reply, submission_id))
            writer.add(batch)
            del self._unapplied[0]
            crash_points.reached("input")

    def expect_input(self) -> None:
        self._seen_seq = 0

    async def join_inputs(self) -> list[ModelRequestPart]:
        """Between responses, take in messages sent since. Returns them as the model should see them."""
        writer = self.writer
        if writer.last_write.admitted_seq <= self._seen_seq:
            return []
        # Recovery applies joined input at once, so the response before it must be in the ledger first.
        await writer.commit()
        self._seen_seq = writer.last_write.admitted_seq
        self._unapplied += await self.runtime.write_with_retry(attempts.join, self.claim, self._joined_seq)
        self._joined_seq = self._unapplied[-1].seq if self._unapplied else self._joined_seq
        known = len(writer.memory.pending)
        await self.apply_inputs()
        await self.fill_attachments()
        return writer.memory.pending[known:]

    async def fill_attachments(self) -> None:
        files = self._cached.files
        for item in self.writer.memory.attachments():
            if not (item.data or item.identifier in files) and (
                found := await self.runtime.write_with_retry(
                    attachments.read, self.claim.instance, item.identifier
                )
            ):
                files[item.identifier] = found.data
            item.data = item.data or files.get(item.identifier, b"")

    async def store_file(self, file: BinaryContent) -> BinaryContent:
        """Store a file that a tool or the model made. The result has its id, by which notes name it."""
        # An identifier that Pydantic AI made up is a hash, with no extension.
        attachment = Attachment(
            file.media_type, file.data, file.identifier if "." in file.identifier else None
        )
        await self.runtime.write_with_retry(attachments.store, self.claim, attachment)
        self._cached.files[attachment.id] = file.data
        self.stored_files[attachment.id] = attachment.part()
        return type(file)(
            file.data,
            media_type=file.media_type,
            identifier=attachment.id,
            vendor_metadata=file.vendor_metadata,
        )

    def show_file(self, file: Json) -> None:
        """Add a `file` part to the reply, unless it is there."""
        reply = self.writer.transcript.reply
        assert reply is not None
        if all(part.get("id") != file["id"] for part in reply["parts"]):
            self.writer.show(chunks.file_added(reply, file))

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
        submission, tally = self.submission, self.writer.memory.progress.tally
        spent = tally.total
        if before_request and spent.requests - tally.nested_requests >= self.definition.max_steps:
            raise ReplyFailed(settlements.out_of_steps(self.definition.max_steps))
        if submission.budgets and (settlement := await self.charge(needs_more=before_request)):
            raise ReplyFailed(settlement)

    async def charge(self, *, needs_more: bool) -> Settlement | None:
        """Charge the budgets with what the stream records. Says how the reply ends if one is used up."""
        if (spent := self.spent) != Usage():
            await self.writer.commit()
        return (await self.runtime.group_commit.charge(Charge(self.claim, spent, needs_more))).settlement

    def started_calls(self) -> set[str]:
        return set(self.writer.memory.progress.tool_runs)

    async def remember(self, settlement: Settlement, head: int) -> None:
        """Keep the settled memory for this conversation's next reply, here or on another worker."""
        cached = self._cached
        cached.memory.apply(closing.closed_note(settlement))
        cached.head = head
        cached.notes_size += self.writer.noted_bytes
        snapshot = None if self._is_one_off else cached.snapshot_if_due()
        self.runtime.history_cache.keep(self.claim.instance, cached)
        if snapshot is not None:
            with suppress(LedgerUnavailable):
                await self.runtime.write_statement(snapshots.save, self.claim.instance, head, snapshot)
