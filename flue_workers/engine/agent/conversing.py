"""The model loop of an attempt: classify the stream, do what it calls for, and repeat."""

import asyncio
import time
from dataclasses import replace
from typing import assert_never

from pydantic_ai.agent import AbstractAgent
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart

from flue_workers.conversation import chunks, settlements
from flue_workers.conversation.recovery import (
    CallModel,
    ClosePartial,
    ReportInterrupted,
    RunTools,
    Settle,
    TakeOutput,
    classify,
)
from flue_workers.conversation.settlements import ReplyFailed, Settlement
from flue_workers.conversation.waits import Call
from flue_workers.engine.agent.deferrals import answers_to, wanted, with_metadata
from flue_workers.engine.agent.interruptions import Parked, Restart
from flue_workers.engine.agent.retrying import close_partial, pause_before_retry
from flue_workers.engine.agent.running import run_agent
from flue_workers.engine.agent.tools import supplied_result
from flue_workers.engine.attempt.context import Postponed
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.durable.interruptions import interruption_report
from flue_workers.engine.providers import failures, histories
from flue_workers.errors import Superseded

#: A longer wait gives up the slot, which costs a new attempt and up to one pass of the drive.
_LONGEST_PAUSE_IN_SLOT = 4.0


async def converse(reply: ReplyContext) -> Settlement | list[Call] | Postponed:
    """Carry the reply to its settlement, or to what it must wait for: calls, or a provider's recovery."""
    try:
        with reply.instance.as_current(), AbstractAgent.using_thread_executor(reply.runtime.threads):
            if reply.writer.transcript.response_is_open:
                close_partial(reply)
                reply.writer.show(*chunks.recovery_markers())
            await reply.apply_inputs()
            return await _until_answered(reply)
    except Parked as parked:
        return parked.calls
    except ReplyFailed as failure:
        return failure.settlement
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if reply.supervised.stops or isinstance(error, Superseded):
            raise
        return failures.settlement_for(error)


async def _until_answered(reply: ReplyContext) -> Settlement | Postponed:
    writer = reply.writer
    #: If set, the next request is sent with this in place of the stored history.
    plainer: list[ModelMessage] | None = None
    while True:
        action = classify(writer.transcript, writer.memory)
        if isinstance(action, Settle):
            if not await reply.join_inputs():
                return settlements.completed(action.output)
            continue
        history, plainer = plainer, None
        stored, began = writer.memory.messages, time.monotonic()
        try:
            await (run_agent(reply, history=history) if history else _perform(reply, action))
        except Restart:
            continue
        except (Parked, ReplyFailed, Superseded):
            raise
        except Exception as error:
            # The stored history is replaced whenever a provider accepts a request.
            was_accepted, was_requesting = (
                writer.memory.messages is not stored,
                reply.requests.open is not None,
            )
            took = time.monotonic() - began if was_requesting or not was_accepted else 0
            if (pause := pause_before_retry(reply, error, took)) is None:
                has_tried_plainer = history is not None and not was_accepted
                if has_tried_plainer or not was_requesting or not (plainer := _plainer_history(reply, error)):
                    raise
            elif pause > _LONGEST_PAUSE_IN_SLOT:
                return Postponed(pause)
            else:
                await asyncio.sleep(pause)


def _plainer_history(reply: ReplyContext, error: Exception) -> list[ModelMessage] | None:
    """The history without what a provider may have stopped accepting, as after a change of model.

    It replaces the stored one only if the provider takes it.
    """
    memory, is_refusal = reply.writer.memory, failures.refuses_content(error)
    if not (is_refusal or failures.may_be_about_a_file(error)):
        return None
    history = memory.history()
    plainer = histories.without_older_files(history, memory.progress.files)
    if is_refusal:
        plainer = histories.without_older_reasoning(plainer)
    return plainer if any(new is not old for new, old in zip(plainer, history, strict=True)) else None


async def _perform(
    reply: ReplyContext, action: ClosePartial | ReportInterrupted | RunTools | CallModel | TakeOutput
) -> None:
    match action:
        case ClosePartial():
            close_partial(reply)
        case ReportInterrupted(calls):
            for call in calls:
                report = await interruption_report(reply, call.tool_call_id)
                reply.writer.add(supplied_result(call, report, failed=True))
        case RunTools(calls, ask):
            if not reply.started_calls():
                await reply.check_budget(before_request=False)
            if not await _apply_rulings(reply, ask):
                await run_agent(reply, resume=_with_only(reply, calls))
        case TakeOutput(response):
            # The attempt that stored this response may have died before it was charged.
            await reply.check_budget(before_request=False)
            await run_agent(reply, resume=response)
        case CallModel():
            await run_agent(reply)
        case _:
            assert_never(action)


async def _apply_rulings(reply: ReplyContext, calls: list[ToolCallPart]) -> bool:
    """Have a person rule on cut-off calls. Returns whether any was given a result in place of a rerun."""
    runs = reply.writer.memory.progress.tool_runs
    needs = [
        with_metadata(wanted(call, "interrupted", starts=run.starts), run.metadata)
        for call in calls
        if (run := runs[call.tool_call_id])
    ]
    rulings = await answers_to(reply, needs)
    declined = [(call, ruling) for call in calls if not (ruling := rulings[call.tool_call_id])["approved"]]
    for call, ruling in declined:
        text = f"It was interrupted, and a person chose not to rerun it. {ruling.get('reason', '')}".strip()
        reply.writer.add(supplied_result(call, ruling.get("result", text), failed="result" not in ruling))
    return bool(declined)


def _with_only(reply: ReplyContext, calls: list[ToolCallPart]) -> ModelResponse:
    response = next(
        each for each in reversed(reply.writer.memory.messages) if isinstance(each, ModelResponse)
    )
    return replace(
        response,
        # Pydantic AI looks a response that names its provider up in the history, and this copy is not there.
        provider_name=None,
        parts=[part for part in response.parts if not isinstance(part, ToolCallPart) or part in calls],
    )
