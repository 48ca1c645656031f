"""A killed attempt sends no spans, so the process that recovers it rebuilds them from the ledger."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from opentelemetry import trace
from opentelemetry.trace import StatusCode

from flue_workers.conversation.timeline import Attempt
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.effects import Effect, Interrupted
from flue_workers.ledger.reports import timelines
from flue_workers.ledger.rows import SubmissionRow

_OPERATIONS = {"model": "chat", "tool": "execute_tool"}


class LostSpans:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._rebuilding: set[asyncio.Task[None]] = set()
        # A lost worker may have held thousands, and their recovery needs the connections more.
        self._one_at_a_time = asyncio.Lock()

    def after_commit(self, done: Sequence[Effect]) -> None:
        for effect in done:
            if isinstance(effect, Interrupted) and _needs_rebuilding(effect):
                task = asyncio.create_task(self._rebuild(effect.submission))
                self._rebuilding.add(task)
                task.add_done_callback(self._rebuilding.discard)

    async def close(self) -> None:
        if self._rebuilding:
            await asyncio.wait(self._rebuilding, timeout=1)
        for task in self._rebuilding:
            task.cancel()

    async def _rebuild(self, submission: SubmissionRow) -> None:
        with suppress(LedgerUnavailable):
            async with self._one_at_a_time:
                attempts = await self._stores.read(timelines.of_submission, submission)
            for attempt in attempts:
                if attempt.number == submission.attempts:
                    _emit(submission, attempt)


def _needs_rebuilding(lost: Interrupted) -> bool:
    has_provider = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    return has_provider and lost.submission.traceparent is not None and lost.reason != "handed_over"


def _emit(submission: SubmissionRow, attempt: Attempt) -> None:
    labels = tracing.labelled(submission=submission.id, attempt=attempt.number, worker=attempt.worker)
    whole = tracing.tracer.start_span(
        tracing.ATTEMPT,
        tracing.context_of(submission.traceparent),
        attributes=labels | tracing.labelled(rebuilt=True),
        start_time=_nanoseconds(attempt.started_at),
    )
    for each in attempt.spans:
        if (operation := _OPERATIONS.get(each.kind)) is None:
            continue
        part = tracing.tracer.start_span(
            f"{operation} {each.name}".strip(),
            trace.set_span_in_context(whole),
            attributes={"gen_ai.operation.name": operation, **tracing.labelled(rebuilt=True)},
            start_time=_nanoseconds(each.started_at),
        )
        if each.status in ("failed", "interrupted"):
            part.set_status(StatusCode.ERROR, each.status)
        part.end(_nanoseconds(each.ended_at))
    whole.set_status(StatusCode.ERROR, attempt.reason)
    whole.end(_nanoseconds(attempt.ended_at))


def _nanoseconds(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1e9)
