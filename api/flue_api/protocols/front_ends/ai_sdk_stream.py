"""A reply as the AI SDK's UI message stream, and a conversation as its `UIMessage`s."""

from collections.abc import Iterator, Set

from pydantic_ai.ui.vercel_ai import response_types as chunks
from pydantic_ai.ui.vercel_ai.response_types import BaseChunk, FinishReason

from flue_api.http.responses import EventStream
from flue_api.protocols import events
from flue_api.protocols.events import Event, Translator
from flue_api.protocols.front_ends.handling import Handled
from flue_api.protocols.parts import TOOL, own_calls, queued_notice, visible, was_denied
from flue_api.protocols.sse import data_frame, event_stream
from flue_api.protocols.urls import file_url
from flue_workers.conversation.encoding import Json, dumps, loads, present, well_formed_json

_HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}
#: Version 7 reads all that version 6 does.
_SDK_VERSION = 6
_FINISH_REASONS: dict[str, FinishReason] = {"length": "length", "content_filter": "content-filter"}


class UIMessageStream(Translator[str]):
    """Sends a reply from its start under its stored id, which makes the client replace its own copy."""

    def __init__(self, handled: Handled, url: str, known_calls: Set[str] = frozenset()) -> None:
        """`url` is the instance's. A client that answers a call adds to its copy, which has `known_calls`."""
        self._reader = handled.reader()
        self._refused = handled.refused
        self._url = url
        self._known_calls = known_calls
        self._has_step = False
        self._step_called_tools = bool(known_calls)
        self._texts = 0

    def response(self) -> EventStream:
        return event_stream(self._reader.read(self), _HEADERS)

    def translate(self, event: Event) -> Iterator[str]:
        return map(_frame, self._chunks(event))

    def _chunks(self, event: Event) -> Iterator[BaseChunk]:
        match event:
            case events.TextDelta(kind, _, text):
                delta = chunks.TextDeltaChunk if kind == "text" else chunks.ReasoningDeltaChunk
                yield delta(id=str(self._texts), delta=text)
            case events.Opened(reply):
                yield from (_notice("refused", each) for each in self._refused)
                # `start` waits for the reply's id. Without one, a resuming client would add an empty message.
                yield from self._start(reply) if reply else ()
            case events.ReplyBegan(reply):
                yield from self._start(reply)
            case events.TextStarted(kind):
                yield from self._enter_step()
                self._texts += 1
                start = chunks.TextStartChunk if kind == "text" else chunks.ReasoningStartChunk
                yield start(id=str(self._texts))
            case events.TextEnded(kind):
                end = chunks.TextEndChunk if kind == "text" else chunks.ReasoningEndChunk
                yield end(id=str(self._texts))
            case events.TextRetracted():
                # The protocol cannot take text back.
                yield chunks.DataChunk(type="data-retracted", data={})
            case events.ToolsCalled(calls):
                yield from self._enter_step()
                self._step_called_tools = True
                yield from map(_call_chunk, calls.values())
            case events.ToolFinished(_, call):
                yield _result_chunk(call)
            case events.FileAdded(_, file):
                yield chunks.FileChunk(url=file_url(self._url, file), media_type=file["mediaType"])
            case events.DataChanged(name, value):
                yield chunks.DataChunk(type=f"data-{name}", id=name, data=value)
            case events.Parked():
                yield from self._ask()
            case events.Blocked(requests):
                yield _notice("queued", queued_notice(requests))
            case events.Settled(settlement):
                yield from self._settle(settlement)
            case events.ReadFailed(refusal):
                yield from self._fail(refusal.message)

    def _start(self, reply: Json) -> Iterator[BaseChunk]:
        yield chunks.StartChunk(message_id=reply["id"])
        parts = reply["parts"]
        known = [at for at, part in enumerate(parts) if part.get("toolCallId") in self._known_calls]
        # The client may lack the results of those calls, and one that it gets twice does no harm.
        self._reader.diff.mark_sent(parts[: max(known, default=-1) + 1], except_results=self._known_calls)

    def _enter_step(self) -> Iterator[BaseChunk]:
        """A step is one model response, so it ends with its tool calls."""
        if self._step_called_tools or not self._has_step:
            if self._has_step:
                yield chunks.FinishStepChunk()
            yield chunks.StartStepChunk()
            self._has_step, self._step_called_tools = True, False

    def _ask(self) -> Iterator[BaseChunk]:
        reply = self._reader.reply
        assert reply is not None
        approvals = [call["toolCallId"] for call in own_calls(reply, "approval")]
        yield from (chunks.ToolApprovalRequestChunk(approval_id=id, tool_call_id=id) for id in approvals)
        if approvals or own_calls(reply, "client"):
            yield from self._end(chunks.FinishChunk(finish_reason="tool-calls"))

    def _settle(self, settlement: Json) -> Iterator[BaseChunk]:
        if self._step_called_tools:
            # `sendAutomaticallyWhen` would send a message again if its last step held finished calls.
            yield from self._enter_step()
        reason = _FINISH_REASONS.get(settlement.get("finishReason", ""))
        match settlement["outcome"]:
            case "completed":
                yield from self._end(chunks.FinishChunk(finish_reason=reason or "stop"))
            case "aborted":
                yield from self._end(chunks.AbortChunk(reason=settlement["error"]["message"]))
            case _:
                yield from self._fail(settlement["error"]["message"], reason)

    def _fail(self, message: str, reason: FinishReason = None) -> Iterator[BaseChunk]:
        yield chunks.ErrorChunk(error_text=message)
        yield from self._end(chunks.FinishChunk(finish_reason=reason or "error"))

    def _end(self, last: BaseChunk) -> Iterator[BaseChunk]:
        self.is_done = True
        if self._has_step:
            yield chunks.FinishStepChunk()
        yield last
        yield chunks.DoneChunk()


def _notice(name: str, data: Json) -> BaseChunk:
    """It is part of no reply, so it goes only to the client's `onData`."""
    return chunks.DataChunk(type=f"data-{name}", data=well_formed_json(data), transient=True)


def _call_chunk(call: Json) -> BaseChunk:
    return chunks.ToolInputAvailableChunk(
        tool_call_id=call["toolCallId"], tool_name=call["toolName"], input=call["input"]
    )


def _result_chunk(call: Json) -> BaseChunk:
    call_id = call["toolCallId"]
    if call["state"] == "output-available":
        return chunks.ToolOutputAvailableChunk(tool_call_id=call_id, output=call["output"])
    if was_denied(call):
        return chunks.ToolOutputDeniedChunk(tool_call_id=call_id)
    return chunks.ToolOutputErrorChunk(tool_call_id=call_id, error_text=call["errorText"])


def _frame(chunk: BaseChunk) -> str:
    encoded = chunk.encode(_SDK_VERSION)
    # `encode` leaves nulls out, and the client refuses a chunk that lacks one of these fields.
    if nulls := {name: None for name in ("data", "input", "output") if vars(chunk).get(name, True) is None}:
        encoded = dumps(loads(encoded) | nulls)
    return data_frame(encoded)


def stored_messages(messages: list[Json], url: str) -> list[Json]:
    """The transcript as `UIMessage`s, with the parts that streaming them would have built."""
    shown = []
    for message in visible(messages):
        asking = {call["toolCallId"] for call in own_calls(message, "approval")}
        parts = [_stored_part(part, asking, url) for part in message["parts"]]
        metadata = message.get("metadata") if message["role"] == "user" else None
        shown.append(present(id=message["id"], role=message["role"], parts=parts, metadata=metadata))
    return shown


def _stored_part(part: Json, asking: set[str], url: str) -> Json:
    if part["type"] == "file":
        source = file_url(url, part)
        return present(type="file", mediaType=part["mediaType"], filename=part.get("filename"), url=source)
    if part["type"].startswith("data-"):
        return {"id": part["type"].removeprefix("data-")} | part
    if part["type"] != TOOL:
        return part
    call_id = part["toolCallId"]
    call = {"type": f"tool-{part['toolName']}", "toolCallId": call_id, "input": part["input"]}
    if call_id in asking:
        return call | {"state": "approval-requested", "approval": {"id": call_id}}
    if was_denied(part):
        return call | {"state": "output-denied", "approval": {"id": call_id, "approved": False}}
    return call | {key: part[key] for key in ("state", "output", "errorText") if key in part}
