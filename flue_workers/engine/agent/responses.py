"""Records model responses: the text as it streams, then the whole response."""

from collections.abc import Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    AgentStreamEvent,
    FilePart,
    ModelMessage,
    ModelResponse,
    ModelResponseRejectedEvent,
    NativeToolCallPart,
    NativeToolReturnPart,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)
from pydantic_ai.tools import ToolDefinition

from flue_workers.conversation import chunks, closing
from flue_workers.conversation.chunks import TextKind
from flue_workers.conversation.encoding import present, well_formed, well_formed_json
from flue_workers.conversation.memory import asks_to_continue, continued_text
from flue_workers.conversation.model_messages import dump_message
from flue_workers.engine import crash_points
from flue_workers.engine.agent import tool_parts
from flue_workers.engine.agent.echo import Echo
from flue_workers.engine.agent.interruptions import Restart
from flue_workers.engine.agent.partial_output import PartialOutput, has_output_function
from flue_workers.engine.agent.spending import Meter, estimated
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.providers.failures import StreamCutOff
from flue_workers.ids import new_id

_UNFINISHED = ("length", "content_filter")


class ResponseRecorder:
    def __init__(self, reply: ReplyContext) -> None:
        self._reply = reply
        self._writer = reply.writer
        self._meter = Meter(reply.spent)
        self.has_shown_text = False
        self._echo = Echo("")
        #: By the index of the response's part.
        self._partial_outputs: dict[int, PartialOutput] = {}

    def on_event(self, ctx: RunContext[Any], event: AgentStreamEvent) -> None:
        match event:
            case PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                self._on_text(text)
            case PartDeltaEvent(delta=ThinkingPartDelta(content_delta=text)):
                self._show_text("reasoning", text or "")
            case PartDeltaEvent(delta=ToolCallPartDelta() as delta, index=index):
                if partial_output := self._partial_outputs.get(index):
                    partial_output.add(delta)
            case PartStartEvent(part=part, index=index):
                if not self._writer.transcript.response_is_open and (
                    spent := self._meter.read_between_responses(ctx.usage)
                ):
                    # What a compaction cost commits in the same batch as its summary.
                    self._writer.note(spent.note(""))
                self._begin(ctx.messages)
                if isinstance(part, TextPart):
                    self._on_text(part.content)
                elif isinstance(part, ThinkingPart):
                    self._show_text("reasoning", part.content)
                elif isinstance(part, ToolCallPart) and (tool := _output_tool(ctx, part)):
                    if not has_output_function(
                        getattr(self._reply.definition.model_loop, "output_type", None)
                    ):
                        self._partial_outputs[index] = PartialOutput(self._writer, tool, part)
                elif isinstance(part, NativeToolReturnPart):
                    self._writer.show(*tool_parts.result_chunks(part))
            case PartEndEvent(part=ThinkingPart() as part) if part.signature:
                # A provider takes reasoning back only with its signature, so only a whole block is kept.
                self._writer.note(
                    {"type": "reasoning", "part": dump_message(ModelResponse([part]))["parts"][0]}
                )
            case PartEndEvent(part=NativeToolCallPart() as call):
                self._writer.show(*tool_parts.call_chunks(self._writer.message_id, call))
            case ModelResponseRejectedEvent() if self._writer.transcript.response_text():
                self._writer.show(
                    chunks.message_replaced(self._writer.transcript.reply_without_response_text())
                )

    async def record_response(self, ctx: RunContext[Any]) -> None:
        """Store the response that ends the run's messages, all in one batch."""
        writer, (*earlier, response) = self._writer, ctx.messages
        assert isinstance(response, ModelResponse)
        request = self._reply.requests.open
        if response.state == "incomplete" or (request is not None and request.was_cut_off):
            raise StreamCutOff
        files = [part for part in response.parts if isinstance(part, FilePart)]
        for file in files:
            file.content = await self._reply.store_file(file.content)
        self._begin(earlier)
        self._reply.requests.end()
        self._show_text("text", self._echo.release())
        if self._echo.dropped and (
            first := next((p for p in response.parts if isinstance(p, TextPart)), None)
        ):
            first.content = first.content.removeprefix(self._echo.dropped)
        _make_sendable(response, earlier, shown=writer.transcript.call_ids())
        spent = self._meter.read(ctx.usage, is_priced=response.usage.cost is not None)
        spent = spent or estimated(ctx.model, earlier, response.text or "", writer.memory.request_setup)
        finish_reason = response.finish_reason if response.finish_reason in _UNFINISHED else None
        writer.note(spent.note(response.model_name or "") | present(finishReason=finish_reason))
        had_nothing_to_add = asks_to_continue(earlier[-1]) and not (
            response.tool_calls or (response.text or "").strip()
        )
        writer.mirror(earlier[:-1] if had_nothing_to_add else ctx.messages)
        for file in files:
            self._reply.show_file(self._reply.stored_files[file.content.identifier])
        for call in response.tool_calls:
            if _output_tool(ctx, call) is None:
                writer.show(*tool_parts.call_chunks(writer.message_id, call))
        writer.show(chunks.message_completed(writer.message_id))
        crash_points.reached("response")
        if had_nothing_to_add:
            raise Restart

    def _begin(self, request: Sequence[ModelMessage]) -> None:
        """Open the response, now that the provider has accepted its request."""
        writer = self._writer
        if not writer.transcript.response_is_open:
            self._partial_outputs.clear()
            writer.mirror(request)
            self._echo = Echo(begun := continued_text([*request, ModelResponse([])]))
            if begun and (message := writer.transcript.reply):
                texts = [at for at, part in enumerate(message["parts"]) if part["type"] == "text"]
                writer.show(*(chunks.text_cut_off(message["id"], at) for at in texts[-1:]))
            message_id = writer.message_id if writer.transcript.reply else new_id("entry")
            writer.show(chunks.message_started(message_id, self._reply.submission.id))
            writer.show(*closing.cleared(writer.transcript, closing.DELAY))
            if (writer.transcript.reply or {}).get("metadata", {}).get("finishReason"):
                # A message joined the reply just as it was settling.
                writer.show(chunks.metadata(message_id, finishReason=None))
        self._reply.requests.note()

    def _on_text(self, text: str) -> None:
        self._show_text("text", self._echo.new_part_of(text))

    def _show_text(self, kind: TextKind, text: str) -> None:
        if text:
            self._writer.add_text(kind, text)
            self.has_shown_text = True


def _output_tool(ctx: RunContext[Any], call: ToolCallPart) -> ToolDefinition | None:
    tool = ctx.tool_manager.get_tool_def(call.tool_name) if ctx.tool_manager else None
    return tool if tool is not None and tool.kind == "output" else None


def _make_sendable(response: ModelResponse, earlier: Sequence[ModelMessage], shown: set[str]) -> None:
    """Fix what would make a provider refuse this response in every later request."""
    # Compaction may have dropped calls that this reply has shown.
    used = shown | {
        call.tool_call_id
        for message in (earlier if response.tool_calls else ())
        if isinstance(message, ModelResponse)
        for call in message.tool_calls
    }
    # Both Anthropic and OpenAI refuse reasoning that nothing follows.
    while response.parts and isinstance(response.parts[-1], ThinkingPart):
        response.parts = response.parts[:-1]
    for part in response.parts:
        if isinstance(part, TextPart | ThinkingPart):
            part.content = well_formed(part.content)
        elif isinstance(part, ToolCallPart):
            if part.tool_call_id in used or not part.tool_call_id.isprintable():
                part.tool_call_id = new_id("call")
            used.add(part.tool_call_id)
            vars(part).update(tool_name=well_formed(part.tool_name), args=well_formed_json(part.args))
