"""The model loop of an attempt: classify the stream, do what it calls for, and repeat."""

import asyncio
import logging
from dataclasses import replace
from typing import Any, assert_never

from pydantic_ai.agent import AbstractAgent
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse, ToolCallPart

from flue_workers.conversation import chunks, closing, settlements
from flue_workers.conversation.model_messages import attachments_in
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
from flue_workers.engine.agent.deferrals import answers_to, wanted
from flue_workers.engine.agent.interruptions import Parked, Restart
from flue_workers.engine.agent.running import run_agent
from flue_workers.engine.agent.spending import estimated
from flue_workers.engine.agent.tools import supplied_result
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.providers import failures
from flue_workers.errors import Superseded

log = logging.getLogger(__name__)


async def converse(reply: ReplyContext) -> Settlement | list[Call]:
    """Carry the reply to its settlement, or to the calls that it must wait for."""
    try:
        with reply.instance.as_current(), AbstractAgent.using_thread_executor(reply.runtime.threads):
            if reply.writer.transcript.response_is_open:
                close_partial(reply)
                reply.writer.show(*chunks.recovery_markers())
            await reply.apply_inputs()
            return settlements.completed(await _until_answered(reply))
    except Parked as parked:
        return parked.calls
    except ReplyFailed as failure:
        return failure.settlement
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if reply.supervised.stops or isinstance(error, Superseded):
            raise
        settlement = failures.settlement_for(error)
        # Some servers answer an attachment that they cannot take with a 5xx, and would do so for ever.
        may_be_the_attachment = isinstance(error, ModelHTTPError) and error.status_code >= 500
        if may_be_the_attachment and any(attachments_in(reply.writer.memory.pending)):
            return replace(settlement, rejects_input=True)
        return settlement


def close_partial(reply: ReplyContext) -> None:
    writer = reply.writer
    if writer.transcript.response_is_open:
        model = reply.definition.model_loop and reply.definition.model_loop.model
        spent = estimated(model, writer.memory.messages, writer.transcript.response_text())
        writer.note(spent.note(getattr(model, "model_name", "")) | {"cutOff": True})
        writer.add(closing.close_response(writer.transcript))


async def _until_answered(reply: ReplyContext) -> Any:
    writer, retries = reply.writer, 0
    while True:
        action = classify(writer.transcript, writer.memory)
        requests_before = writer.memory.progress.usage.requests
        if isinstance(action, Settle):
            if not await reply.join_inputs():
                return action.output
            continue
        try:
            await _perform(reply, action)
        except Restart:
            continue
        except Exception as error:
            has_new_text = writer.transcript.response_is_open and writer.transcript.response_text().strip()
            if has_new_text or writer.memory.progress.usage.requests > requests_before:
                retries = 0
            if not failures.is_transient(error) or retries >= failures.MOST_RETRIES:
                raise
            pause = failures.retry_pause(error, retries)
            log.warning("The model request will be tried again in %.1f s: %s", pause, error)
            retries += 1
            await asyncio.sleep(pause)


async def _perform(
    reply: ReplyContext, action: ClosePartial | ReportInterrupted | RunTools | CallModel | TakeOutput
) -> None:
    match action:
        case ClosePartial():
            close_partial(reply)
        case ReportInterrupted(calls):
            for call in calls:
                reply.writer.add(supplied_result(call, closing.INTERRUPTED, failed=True))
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
    rulings = await answers_to(
        reply, [wanted(call, "interrupted", starts=runs[call.tool_call_id].starts) for call in calls]
    )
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
