"""Records tool calls: the start is committed before the tool runs, and the result as soon as it ends."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    SkipToolExecution,
    ToolFailed,
    ToolFailedError,
    ToolRetryError,
)
from pydantic_ai.messages import (
    ModelRequestPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, dumps, present, well_formed
from flue_workers.conversation.model_messages import dump_parts, files_in
from flue_workers.engine import causes, crash_points
from flue_workers.engine.agent import tool_parts
from flue_workers.engine.agent.deferrals import answer_to_deferral, json_metadata
from flue_workers.engine.agent.releases import ToolRetriesExceeded
from flue_workers.engine.agent.tool_results import LONGEST_ERROR, storable
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.instance.scope import Scope
from flue_workers.errors import RpcError, Superseded

log = logging.getLogger(__name__)

_POLICIES = ("report", "rerun", "ask")
#: How Pydantic AI and its users steer a call. These are not the tool going wrong.
_STEERING = (ModelRetry, ToolFailed, ToolFailedError, ToolRetryError, ToolRetriesExceeded, SkipToolExecution)


def result_batch(part: ToolReturnPart, *more: ModelRequestPart, shown: Sequence[Any] | None = None) -> Batch:
    note = {"type": "result", "toolCallId": part.tool_call_id, "parts": dump_parts([part, *more])}
    return Batch(list(tool_parts.result_chunks(part) if shown is None else shown), [note])


def supplied_result(call: ToolCallPart, content: Any, *, failed: bool) -> Batch:
    """A result that does not come from running the tool."""
    outcome: Any = "failed" if failed else "success"
    return result_batch(
        ToolReturnPart(
            call.tool_name, content, call.tool_call_id, outcome=outcome, ui_visibility=call.ui_visibility
        )
    )


class ToolRecorder:
    def __init__(self, reply: ReplyContext) -> None:
        self._reply = reply
        self._writer = reply.writer
        self._durations: dict[str, int] = {}
        self._causes: dict[str, Json] = {}
        self._edit_notices: list[UserPromptPart] = []
        #: Whether a call asked to wait after it had been approved, which one run cannot do twice.
        self.was_deferred_again = False

    async def execute(
        self,
        ctx: RunContext[Any],
        call: ToolCallPart,
        tool: ToolDefinition,
        run: Callable[[], Awaitable[Any]],
    ) -> Any:
        call_id = call.tool_call_id
        if not self._is_open(call_id):
            # A call that another tool makes is part of that one.
            return await run()
        earlier = self._writer.memory.progress.tool_runs.get(call_id)
        if (
            earlier
            and earlier.deferral
            and not (earlier.deferral["kind"] == "approval" and ctx.tool_call_approved)
        ):
            return await answer_to_deferral(self._reply, call, earlier.deferral)
        await self._begin(call_id, tool)
        began = time.monotonic()
        try:
            return await storable(self._reply, await self._in_time(lambda: self._guarded(ctx, call, run)))
        except (ApprovalRequired, CallDeferred) as deferral:
            await self._defer(ctx, call_id, deferral)
            raise
        finally:
            self._durations[call_id] = round((time.monotonic() - began) * 1000)

    async def execute_output(
        self, call: ToolCallPart, tool: ToolDefinition, run: Callable[[], Awaitable[Any]]
    ) -> Any:
        """An output function may act like any tool. Its result is stored as the reply's answer."""
        await self._begin(call.tool_call_id, tool)
        with self._scope_of(call).entered(call.tool_call_id):
            result = await run()
        crash_points.reached("tool_ran")
        return result

    async def record_result(
        self, part: ToolReturnPart, content: str | Sequence[UserContent] | None = None
    ) -> None:
        call_id = part.tool_call_id
        if not self._is_open(call_id):
            return
        shown = tool_parts.result_chunks(part, self._durations.get(call_id))
        if call_id not in self._writer.transcript.open_calls():
            shown = []  # A denial is shown as soon as it is given.
        batch = result_batch(part, *([UserPromptPart(content)] if content else []), shown=shown)
        batch.notes[0] |= present(cause=self._causes.get(call_id))
        self._writer.add(batch)
        for file in (*part.files, *files_in(content)) if shown and part.ui_visibility != "redacted" else ():
            if stored := self._reply.stored_files.get(file.identifier):
                self._reply.show_file(stored)
        if notice := self._writer.memory.progress.edits.get(call_id):
            self._edit_notices.append(notice)
        await self._writer.commit()
        crash_points.reached("tool_result")
        self._reply.end_call(call_id)

    def take_edit_notices(self) -> list[UserPromptPart]:
        """What the memory added to this run's results, and the run's next request must hold too."""
        notices, self._edit_notices = self._edit_notices, []
        return notices

    def _scope_of(self, call: ToolCallPart) -> Scope:
        call_id = call.tool_call_id
        may_wait = self._writer.memory.progress.tool_runs[call_id].on_interrupt == "rerun"
        return Scope(
            self._reply, f"{self._reply.submission.id} {call_id}", call_id=call_id, may_wait=may_wait
        )

    def _is_open(self, call_id: str) -> bool:
        return any(call.tool_call_id == call_id for call in self._writer.memory.open_calls())

    async def _begin(self, call_id: str, tool: ToolDefinition) -> None:
        policy = (tool.metadata or {}).get("on_interrupt", "report")
        if policy not in _POLICIES:
            raise ValueError(
                f"The on_interrupt of the tool {tool.name!r} is one of {_POLICIES}, not {policy!r}."
            )
        await self._reply.begin_call(call_id)
        # Committed first: after a crash, recovery must know that it may have run. This is also the fence.
        for_request = {"metadata": json_metadata(tool.metadata or {})} if policy == "ask" else {}
        self._writer.note({"type": "started", "toolCallId": call_id, "onInterrupt": policy, **for_request})
        await self._writer.commit()
        crash_points.reached("tool_call")
        if self._writer.last_write.state_version > self._reply.instance.state_version:
            await self._reply.instance.refresh_state()

    async def _in_time(self, run: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """Hold the call to `tool_timeout`, leaving it behind if it ignores cancellation."""
        if (limit := self._reply.definition.tool_timeout) is None:
            return await run()
        task = asyncio.create_task(run())
        self._reply.supervised.adopt(task)
        try:
            await asyncio.wait([task], timeout=limit)
        except asyncio.CancelledError:
            task.cancel()
            await asyncio.wait([task], timeout=limit)
            raise
        if task.cancel():
            message = f"The call did not finish within {limit:g} s. It may or may not have taken effect."
            raise ToolFailed(dumps({"type": "timeout", "message": message}))
        return task.result()

    async def _guarded(
        self, ctx: RunContext[Any], call: ToolCallPart, run: Callable[[], Awaitable[Any]]
    ) -> Any:
        """Run the tool, turning whatever goes wrong in it into an error that the model can act on."""
        task, supervised = asyncio.current_task(), self._reply.supervised
        assert task is not None
        supervised.adopt(task)
        try:
            with self._scope_of(call).entered(call.tool_call_id):
                result = await run()
        except ApprovalRequired:
            if ctx.tool_call_approved:
                raise ToolFailed("The tool asked for approval again after it was given.") from None
            raise
        except (*_STEERING, CallDeferred, GeneratorExit):
            raise
        except BaseException as error:
            # A tool may raise CancelledError unasked, as by awaiting something that was cancelled.
            if isinstance(error, asyncio.CancelledError) and task.cancelling():
                raise
            raise self._failure(call, error) from error
        finally:
            if supervised.stops:
                # Whatever the tool made of its cancellation, the reply must not go on.
                raise asyncio.CancelledError
        crash_points.reached("tool_ran")
        return result

    def _failure(self, call: ToolCallPart, error: BaseException) -> ToolFailed:
        kind = type(error).__name__
        cause = self._causes[call.tool_call_id] = causes.cause_of(error)
        if not isinstance(error, Superseded):
            causes.log_cause(log, logging.WARNING, f"The tool {call.tool_name} raised {kind}.", cause, error)
        if isinstance(error, RpcError):
            return ToolFailed(well_formed(f"{kind}: {error}"[:LONGEST_ERROR]))
        # An exception's text may hold anything that the tool knew, so not even the model is given it.
        return ToolFailed(f"The tool failed ({kind}).")

    async def _defer(
        self, ctx: RunContext[Any], call_id: str, deferral: ApprovalRequired | CallDeferred
    ) -> None:
        """The tool may already have set something going, so it must not be run again just to ask again."""
        kind = "approval" if isinstance(deferral, ApprovalRequired) else "result"
        details = {"kind": kind, "metadata": deferral.metadata and json_metadata(deferral.metadata)}
        self._writer.note({"type": "deferred", "toolCallId": call_id, "deferral": details})
        await self._writer.commit()
        self.was_deferred_again |= ctx.tool_call_approved
        self._reply.end_call(call_id)
