"""The capability that ties one run of the user's agent to the stream."""

from collections.abc import AsyncIterable
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.agent import CallToolsNode, ModelRequestNode
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.capabilities.abstract import (
    AgentNode,
    ValidatedToolArgs,
    WrapOutputProcessHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.messages import (
    AgentStreamEvent,
    FunctionToolResultEvent,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.output import OutputContext
from pydantic_ai.tools import ToolDefinition

from flue_workers.conversation.memory import asks_to_continue, continued_text
from flue_workers.engine.agent.responses import ResponseRecorder
from flue_workers.engine.agent.tools import ToolRecorder
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.providers.silence import SilenceWatch


class Durability(AbstractCapability[Any]):
    def __init__(self, reply: ReplyContext, silence: SilenceWatch, resume: ModelResponse | None) -> None:
        """`resume` is a stored response, cut down to what is still to be done with it."""
        self._reply = reply
        self._silence = silence
        self._resume = resume
        self.responses = ResponseRecorder(reply)
        self._awaits_response = False
        self.tools = ToolRecorder(reply)

    def __eq__(self, other: object) -> bool:
        return self is other

    def get_ordering(self) -> CapabilityOrdering:
        # Outermost, it records events after the agent's own capabilities have edited them.
        return CapabilityOrdering(position="outermost")

    async def before_node_run(self, ctx: RunContext[Any], *, node: "AgentNode[Any]") -> "AgentNode[Any]":
        if not isinstance(node, ModelRequestNode | CallToolsNode):
            return node
        if (resume := self._resume) is not None:
            self._resume = None
            return CallToolsNode(_with_continued_text(ctx, resume))
        if self._awaits_response and isinstance(ctx.messages[-1], ModelResponse):
            self._awaits_response = False
            self._silence.pause()
            await self.responses.record_response(ctx)
            await self._reply.check_budget(before_request=False)
        if isinstance(node, ModelRequestNode):
            await self._before_request(node)
        elif (whole := _with_continued_text(ctx, node.model_response)) is not node.model_response:
            return CallToolsNode(whole)
        return node

    async def _before_request(self, node: ModelRequestNode[Any, Any]) -> None:
        for part in node.request.parts:
            # A capability of the agent's may have filtered this result's event out of the event stream.
            if isinstance(part, ToolReturnPart):
                await self.tools.record_result(part)
        await self._reply.check_budget(before_request=True)
        if edits := self.tools.take_edit_notices():
            node.request = replace(node.request, parts=[*node.request.parts, *edits])
        if not asks_to_continue(node.request) and (joined := await self._reply.join_inputs()):
            node.request = replace(node.request, parts=[*node.request.parts, *joined])
        self._awaits_response = True

    async def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        async for event in stream:
            if isinstance(event, FunctionToolResultEvent):
                if isinstance(event.part, ToolReturnPart):
                    await self.tools.record_result(event.part, event.content)
            else:
                if self._awaits_response:
                    # For a model whose bytes cannot be heard.
                    self._silence.heard()
                had_shown_text = self.responses.has_shown_text
                self.responses.on_event(ctx, event)
                if self.responses.has_shown_text and not had_shown_text:
                    await self._reply.writer.hurry()
            yield event

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        return await self.tools.execute(ctx, call, tool_def, lambda: handler(args))

    async def wrap_output_process(
        self,
        ctx: RunContext[Any],
        *,
        output_context: OutputContext,
        output: Any,
        handler: WrapOutputProcessHandler,
    ) -> Any:
        call, tool = output_context.tool_call, output_context.tool_def
        if output_context.has_function and call and tool and not ctx.partial_output:
            return await self.tools.execute_output(call, tool, lambda: handler(output))
        return await handler(output)


def _with_continued_text(ctx: RunContext[Any], response: ModelResponse) -> ModelResponse:
    """Output types and validators must see the whole answer, not just what followed an interruption."""
    if response.tool_calls or not (earlier := continued_text(ctx.messages)):
        return response
    return replace(response, parts=[TextPart(earlier + (response.text or ""))])
