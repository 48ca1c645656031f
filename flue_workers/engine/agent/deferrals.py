"""Pydantic AI's deferred tool calls, made to wait in the ledger instead of in a process."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ToolCallPart, ToolReturn
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults, ToolApproved, ToolDenied

from flue_workers.conversation.approvals import denial_text as denial_text
from flue_workers.conversation.approvals import show_answers
from flue_workers.conversation.encoding import Json, dumps, well_formed_json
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

    async def resolve(self, requests: DeferredToolRequests) -> DeferredToolResults:
        needs = [self._need(call, "approval") for call in requests.approvals]
        needs += [
            self._need(call, "client" if call.tool_name in self.client_tools else "result")
            for call in requests.calls
        ]
        answers = await answers_to(self.reply, needs)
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
