"""Pydantic AI's deferred tool calls, made to wait in the ledger instead of in a process."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, HandleDeferredToolCalls
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ToolCallPart, ToolReturn
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults, ToolApproved, ToolDenied

from flue_workers.conversation.approvals import denial_text, show_answers
from flue_workers.conversation.encoding import Json, dumps, jsonable, well_formed_json
from flue_workers.conversation.waits import Call, WaitKind
from flue_workers.engine.agent.delegation import DELEGATION
from flue_workers.engine.agent.interruptions import Parked
from flue_workers.engine.agent.tool_parts import shown_input
from flue_workers.engine.attempt.reply import ReplyContext


@dataclass
class Deferrals:
    reply: ReplyContext
    #: The names of the tools that the message's sender runs.
    client_tools: Container[str]

    async def resolve(self, ctx: RunContext[Any], requests: DeferredToolRequests) -> DeferredToolResults:
        needs = [self._need(call, "approval") for call in requests.approvals]
        needs += [
            self._need(call, "client" if call.tool_name in self.client_tools else "result")
            for call in requests.calls
        ]
        answers = await answers_to(self.reply, [self._described(ctx, need, requests) for need in needs])
        self.reply.writer.show(*show_answers(self.reply.writer.transcript, await self.reply.waits()))
        results = DeferredToolResults()
        for call in requests.approvals:
            # A call that was approved earlier and has since waited for a result needs that approval again.
            approval = await _answer(self.reply, wanted(call, "approval"))
            if approval and approval.get("input", shown_input(call)) != shown_input(call):
                edit = {
                    "toolCallId": call.tool_call_id,
                    "toolName": call.tool_name,
                    "input": approval["input"],
                }
                self.reply.writer.note({"type": "edited", **edit})
            results.approvals[call.tool_call_id] = _as_approval(approval or {"approved": True})
        for call in requests.calls:
            results.calls[call.tool_call_id] = _as_result(answers[call.tool_call_id])
        return results

    def _need(self, call: ToolCallPart, kind: WaitKind) -> Call:
        run = self.reply.writer.memory.progress.tool_runs.get(call.tool_call_id)
        return _deferred(call, run.deferral) if run and run.deferral else wanted(call, kind)

    def _described(self, ctx: RunContext[Any], need: Call, requests: DeferredToolRequests) -> Call:
        """With what its tool says of itself, overlaid with what the tool said as it asked."""
        if need.kind == "delegation":
            return need
        tool = ctx.tool_manager.get_tool_def(need.tool_name) if ctx.tool_manager else None
        run = self.reply.writer.memory.progress.tool_runs.get(need.id)
        said = run.deferral["metadata"] if run and run.deferral else requests.metadata.get(need.id)
        need = with_metadata(need, json_metadata((tool and tool.metadata) or {}) | json_metadata(said or {}))
        return (
            replace(need, input_schema=tool.parameters_json_schema)
            if tool and need.kind == "approval"
            else need
        )


@dataclass
class DelegationsFirst(AbstractCapability[Any]):
    """Keeps the `delegate` tool's calls from an agent's own handler of deferred calls."""

    deferrals: Deferrals

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        calls = [
            call for call in requests.calls if DELEGATION in requests.metadata.get(call.tool_call_id, {})
        ]
        return await self.deferrals.resolve(ctx, DeferredToolRequests(calls=calls)) if calls else None


def delegations_first(agent: AbstractAgent[Any, Any], deferrals: Deferrals) -> list[AbstractCapability[Any]]:
    """Only where it is needed, since a response's other requests then open after its delegations end."""
    own: list[AbstractCapability[Any]] = []
    if deferrals.reply.definition.delegates:
        agent.root_capability.apply(own.append)
    return (
        [DelegationsFirst(deferrals)]
        if any(isinstance(each, HandleDeferredToolCalls) for each in own)
        else []
    )


def json_metadata(metadata: Json) -> Json:
    """The entries that have a JSON form."""
    kept = {}
    for name, value in metadata.items():
        with suppress(ValueError):
            kept[str(name)] = jsonable(value)
    return kept


def with_metadata(need: Call, metadata: Json) -> Call:
    """`expires_in` sets the request's expiry, and what is not the engine's own is shown with it."""
    shown = {name: value for name, value in metadata.items() if name not in ("on_interrupt", "expires_in")}
    if (expires_in := metadata.get("expires_in")) is not None:
        need = replace(need, expires_after=_seconds(expires_in, need.tool_name))
    return replace(need, metadata=shown or None)


def _seconds(expires_in: object, tool_name: str) -> float:
    with suppress(ValueError):
        # A timedelta has become an ISO 8601 duration on its way through JSON.
        if (seconds := TypeAdapter(timedelta).validate_python(expires_in).total_seconds()) > 0:
            return seconds
    raise ValueError(f"The expires_in of the tool {tool_name!r} is seconds above zero, not {expires_in!r}.")


def wanted(call: ToolCallPart, kind: WaitKind, *, starts: int = 0, metadata: Json | None = None) -> Call:
    return Call(kind, call.tool_call_id, call.tool_name, shown_input(call), starts, metadata)


async def answers_to(reply: ReplyContext, needs: list[Call]) -> dict[str, Json]:
    """The answer to each call, by its id. Parks the submission if any is missing."""
    needs = [await _as_run(reply, need) for need in needs]
    answers = {need.id: answer for need in needs if (answer := await _answer(reply, need)) is not None}
    if missing := [need for need in needs if need.id not in answers]:
        order = {call.tool_call_id: at for at, call in enumerate(reply.writer.memory.open_calls())}
        raise Parked(sorted(missing, key=lambda need: order.get(need.id, 0)))
    return answers


async def answer_to_deferral(reply: ReplyContext, call: ToolCallPart, deferral: Json) -> Any:
    """Stands in for a tool that already asked to wait: gives its answer, or asks again."""
    if deferral["kind"] == "approval":
        raise ApprovalRequired(deferral["metadata"])
    if (answer := await _answer(reply, await _as_run(reply, _deferred(call, deferral)))) is None:
        raise CallDeferred(deferral["metadata"])
    if isinstance(result := _as_result(answer), ToolFailed):
        raise result
    return result


def _deferred(call: ToolCallPart, deferral: Json) -> Call:
    delegation = (deferral["metadata"] or {}).get(DELEGATION)
    return wanted(call, "delegation" if delegation else deferral["kind"], metadata=delegation)


async def _as_run(reply: ReplyContext, need: Call) -> Call:
    """A later request about a call shows the input that it ran with, which its approver may have edited."""
    if need.kind == "approval":
        return need
    asked = next((call for call in reply.writer.memory.open_calls() if call.tool_call_id == need.id), None)
    approval = asked and await _answer(reply, wanted(asked, "approval"))
    return replace(need, input=approval["input"]) if approval and "input" in approval else need


async def _answer(reply: ReplyContext, need: Call) -> Json | None:
    for wait in await reply.waits():
        # Not by id alone: once compaction has dropped a call, a model may use its id for another.
        if _identity(wait.call) == _identity(need):
            answer: Json | None = well_formed_json(wait.answer)
            return answer
    return None


def _identity(call: Call) -> str:
    return dumps([call.kind, call.id, call.starts, call.tool_name, call.input])


def _as_approval(answer: Json) -> ToolApproved | ToolDenied:
    return (
        ToolApproved(override_args=answer.get("input"))
        if answer["approved"]
        else ToolDenied(denial_text(answer))
    )


def _as_result(answer: Json) -> ToolReturn | ToolFailed:
    if "error" in answer:
        return ToolFailed(answer["error"])
    return ToolReturn(answer["result"]) if answer.get("approved", True) else ToolFailed(denial_text(answer))
