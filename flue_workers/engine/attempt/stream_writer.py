"""An attempt's end of the stream: what it adds is folded at once, and committed in order."""

import asyncio
from collections.abc import Callable, Sequence

from pydantic_ai.messages import ModelMessage

from flue_workers.conversation import chunks
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.chunks import TextKind
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.conversation.memory import Memory
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine.attempt.group_commit import GroupCommit
from flue_workers.errors import Superseded
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.stream import Append, AppendResult
from flue_workers.ledger.submissions.attempts import Started

_RIGHT_OF_WAY = 0.005


class StreamWriter:
    def __init__(
        self,
        group: GroupCommit,
        claim: Claim,
        started: Started,
        memory: Memory,
        on_refused: Callable[[], None],
    ) -> None:
        #: Only this submission's part of the transcript.
        self.transcript = Transcript(started.chunks)
        self.memory = memory
        #: The number of the last committed batch.
        self.head = started.head
        self.last_write = AppendResult(started.instance.admitted_seq, started.instance.state_version)
        self.noted_bytes = 0
        self._group = group
        self._claim = claim
        self._on_refused = on_refused
        self._buffer = Batch()
        self._writing: asyncio.Task[None] | None = None
        self._is_due = False
        self._is_sealed = False
        self._failure: Exception | None = None

    @property
    def message_id(self) -> str:
        assert self.transcript.reply is not None
        message_id: str = self.transcript.reply["id"]
        return message_id

    def add(self, batch: Batch) -> None:
        """Add to the next batch, which commits within the stream window. One `add` is never split."""
        self._check_open()
        self.transcript.extend(batch.chunks)
        self.memory.extend(batch.notes)
        self._buffer.chunks += batch.chunks
        self._buffer.notes += batch.notes
        self._group.at_next_tick(self.flush)

    def show(self, *shown: Json) -> None:
        self.add(Batch(chunks=list(shown)))

    def note(self, note: Json) -> None:
        self.add(Batch(notes=[note]))

    def add_text(self, kind: TextKind, text: str) -> None:
        delta = chunks.message_delta(self.message_id, kind, text)
        last = self._buffer.chunks[-1] if self._buffer.chunks else None
        if last is not None and last["type"] == "message-delta" and last["kind"] == kind:
            self._check_open()
            self.transcript.apply(delta)
            last["delta"] += text
        else:
            self.show(delta)

    def mirror(self, messages: Sequence[ModelMessage]) -> None:
        self._check_open()
        self._buffer.notes.append(self.memory.mirror(messages))
        self._group.at_next_tick(self.flush)

    def flush(self) -> None:
        """Start to commit what has been added."""
        if self._buffer and not self._is_sealed and self._failure is None:
            self._is_due = True
            self._writing = self._writing or asyncio.create_task(self._write_while_due())

    async def hurry(self) -> None:
        """Commit now, and leave the event loop to that for a moment. It is for a reply's first token."""
        self.flush()
        await self._finish_writing(_RIGHT_OF_WAY)

    async def commit(self) -> None:
        """Wait until all that has been added is committed."""
        self.flush()
        await self._finish_writing()
        self._check_open()

    async def seal(self) -> Batch:
        """Take no more, and hand over what is still uncommitted, to go in with a settlement."""
        self._is_sealed, self._is_due = True, False
        self._group.not_at_next_tick(self.flush)
        await self._finish_writing()
        if self._failure is not None:
            raise self._failure
        self.noted_bytes += len(dumps(self._buffer.notes))
        return self._buffer

    def unseal(self) -> None:
        self._is_sealed = False

    def abandon(self) -> None:
        self._is_sealed = True
        if self._writing is not None:
            self._writing.cancel()

    def _check_open(self) -> None:
        if self._failure is not None:
            raise self._failure
        if self._is_sealed:
            raise Superseded("The attempt has ended.")

    async def _finish_writing(self, timeout: float | None = None) -> None:
        if self._writing is not None:
            # Not awaited directly: a cancelled caller must not cancel the write.
            await asyncio.wait([self._writing], timeout=timeout)

    async def _write_while_due(self) -> None:
        try:
            while self._is_due and self._buffer:
                batch, self._buffer, self._is_due = self._buffer, Batch(), False
                append = Append.of(self._claim, self.head + 1, batch)
                self.last_write = await self._group.append(append)
                self.head += 1
                self.noted_bytes += len(append.notes or "")
        except Exception as error:
            self._failure = error
            self._on_refused()
        finally:
            self._writing = None
