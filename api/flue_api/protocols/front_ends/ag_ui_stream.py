"""A reply as AG-UI's events, and a conversation as its messages."""

import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any

from ag_ui import core
from ag_ui.core import BaseEvent, RunAgentInput
from ag_ui.encoder import EventEncoder

from flue_api.http.responses import EventStream
from flue_api.protocols import events
from flue_api.protocols.events import Event, Translator
from flue_api.protocols.front_ends import shared_state
from flue_api.protocols.front_ends.ag_ui_request import INTERRUPT_PREFIX, Approval
from flue_api.protocols.front_ends.handling import Handled
from flue_api.protocols.parts import TOOL, is_open, own_calls, queued_notice, visible
from flue_api.protocols.sse import event_stream
from flue_api.protocols.urls import file_url
from flue_workers.conversation.encoding import Json, dumps, present, well_formed_json
from flue_workers.errors import LedgerUnavailable

_ENCODER = EventEncoder()


class RunStream(Translator[str]):
    """A client that may already have part of the reply is first sent the stored messages."""

    def __init__(self, handled: Handled, run: RunAgentInput, url: str) -> None:
        """`url` is the instance's."""
        self._handled = handled
        self._reader = handled.reader()
        self._run = run
        self._url = url
        self._clients_state = run.state
        self._state_may_differ = True

    def response(self) -> EventStream:
        return event_stream(self._with_state())

    def translate(self, event: Event) -> Iterator[str]:
        return map(_frame, self._events(event))

    async def _with_state(self) -> AsyncGenerator[list[str]]:
        """The state is in no stream, so it is read at the start and after each tool."""
        async with aclosing(self._reader.read(self)) as pages:
            async for frames in pages:
                if self._state_may_differ:
                    # Nothing may follow the event that ends the run.
                    at = len(frames) - self.is_done
                    frames[at:at] = await self._state_frames()
                yield frames

    async def _state_frames(self) -> list[str]:
        try:
            state = await shared_state.read(self._handled.target)
        except LedgerUnavailable:
            return []
        self._state_may_differ = False
        if state is None or state == self._clients_state:
            return []
        self._clients_state = state
        return [_frame(core.StateSnapshotEvent(snapshot=well_formed_json(state)))]

    def _events(self, event: Event) -> Iterator[BaseEvent]:
        match event:
            case events.TextDelta(kind, index, text):
                content = (
                    core.TextMessageContentEvent if kind == "text" else core.ReasoningMessageContentEvent
                )
                yield content(message_id=self._id(index), delta=text)
            case events.Opened(reply):
                yield core.RunStartedEvent(
                    thread_id=self._run.thread_id,
                    run_id=self._run.run_id,
                    protocol_version=core.PROTOCOL_VERSION,
                )
                for each in self._handled.refused:
                    yield core.CustomEvent(name="refused", value=well_formed_json(each))
                yield from self._sync(reply)
                if self._reader.submission_id is None:
                    yield self._finished(core.RunFinishedSuccessOutcome())
            case events.ReplyBegan(reply):
                yield from self._sync(reply)
            case events.TextStarted("text", index):
                yield core.TextMessageStartEvent(message_id=self._id(index), role="assistant")
            case events.TextStarted("reasoning", index):
                yield core.ReasoningStartEvent(message_id=self._id(index))
                yield core.ReasoningMessageStartEvent(message_id=self._id(index), role="reasoning")
            case events.TextEnded("text", index):
                yield core.TextMessageEndEvent(message_id=self._id(index))
            case events.TextEnded("reasoning", index):
                yield core.ReasoningMessageEndEvent(message_id=self._id(index))
                yield core.ReasoningEndEvent(message_id=self._id(index))
            case events.TextRetracted(reply):
                yield self._snapshot(reply)
            case events.ToolsCalled(calls):
                for index, call in calls.items():
                    yield from _call_events(self._id(index), call)
            case events.ToolFinished(index, call):
                self._state_may_differ = True
                yield core.ToolCallResultEvent(
                    message_id=f"{self._id(index)}.result",
                    tool_call_id=call["toolCallId"],
                    content=_result_text(call),
                    role="tool",
                )
            case events.FileAdded(index, file):
                shown = _file_activity(self._id(index), file, self._url)
                yield core.ActivitySnapshotEvent(
                    message_id=shown["id"], activity_type=shown["activityType"], content=shown["content"]
                )
            case events.DataChanged(name, value):
                yield core.CustomEvent(name=name, value=value)
            case events.Parked():
                yield from self._ask()
            case events.Blocked(requests):
                yield core.CustomEvent(name="queued", value=queued_notice(requests))
            case events.Settled(settlement):
                yield self._settled(settlement)
            case events.ReadFailed(refusal):
                self._state_may_differ = False
                yield core.RunErrorEvent(message=refusal.message, code=refusal.type)

    def _id(self, index: int) -> str:
        """Each part of a reply is a message of its own here, with the same id in a snapshot."""
        assert self._reader.reply is not None
        return f"{self._reader.reply['id']}.{index}"

    def _sync(self, reply: Json | None) -> Iterator[BaseEvent]:
        has_joined = reply is not None and reply["submissionId"] != self._reader.submission_id
        if has_joined or not self._handled.is_in_sync:
            yield self._snapshot(reply)

    def _snapshot(self, reply: Json | None) -> BaseEvent:
        messages = self._reader.view.transcript.messages
        if reply is not None:
            parts = list(reply["parts"])
            if parts and parts[-1]["type"] in ("text", "reasoning") and parts[-1]["state"] == "streaming":
                # Streamed from its start instead, so that it stays one message.
                parts.pop()
            self._reader.diff.mark_sent(parts)
            messages = [each | {"parts": parts} if each["id"] == reply["id"] else each for each in messages]
        return core.MessagesSnapshotEvent.model_validate({"messages": _stored_messages(messages, self._url)})

    def _ask(self) -> Iterator[BaseEvent]:
        assert self._reader.reply is not None
        if approvals := well_formed_json(own_calls(self._reader.reply, "approval")):
            yield self._finished(
                core.RunFinishedInterruptOutcome(interrupts=list(map(_interrupt, approvals)))
            )

        elif calls := [call["toolCallId"] for call in own_calls(self._reader.reply, "client")]:
            pending = calls if self._run.protocol_version else None
            yield self._finished(core.RunFinishedSuccessOutcome(pending_tool_call_ids=pending))

    def _settled(self, settlement: Json) -> BaseEvent:
        # AG-UI has no field of its own for a finish reason.
        reason = settlement.get("finishReason")
        why: Json = {"metadata": {"finishReason": reason}} if reason else {}
        match settlement["outcome"]:
            case "completed":
                return self._finished(core.RunFinishedSuccessOutcome(), **why)
            case "aborted":
                # A client from before 1.0 states no version, and refuses this outcome.
                knows_it = self._run.protocol_version is not None
                return self._finished(core.RunFinishedCancelledOutcome() if knows_it else None)
        error = settlement["error"]
        return core.RunErrorEvent(message=error["message"], code=error["type"], **why)

    def _finished(self, outcome: Any, **more: Any) -> BaseEvent:
        self.is_done, run = True, self._run
        return core.RunFinishedEvent(thread_id=run.thread_id, run_id=run.run_id, outcome=outcome, **more)


def _frame(event: BaseEvent) -> str:
    event.timestamp = int(time.time() * 1000)
    return _ENCODER.encode(event)


def _call_events(message_id: str, call: Json) -> Iterator[BaseEvent]:
    call_id = call["toolCallId"]
    yield core.ToolCallStartEvent(
        tool_call_id=call_id, tool_call_name=call["toolName"], parent_message_id=message_id
    )
    yield core.ToolCallArgsEvent(tool_call_id=call_id, delta=dumps(call["input"]))
    yield core.ToolCallEndEvent(tool_call_id=call_id)


def _interrupt(call: Json) -> core.Interrupt:
    return core.Interrupt(
        id=INTERRUPT_PREFIX + call["toolCallId"],
        reason="tool_call",
        tool_call_id=call["toolCallId"],
        message=f"Approve {call['toolName']}({dumps(call['input'])})?",
        response_schema=Approval.model_json_schema(),
    )


def _result_text(call: Json) -> str:
    output = call.get("errorText", call.get("output"))
    return output if isinstance(output, str) else dumps(output)


def _stored_messages(messages: list[Json], url: str) -> list[Json]:
    stored: list[Json] = []
    for message in visible(messages):
        if message["role"] == "user":
            content = [_content(part, url) for part in message["parts"] if part["type"] in ("text", "file")]
            plain = content[0]["text"] if len(content) == 1 else content
            metadata = given if isinstance(given := message.get("metadata"), dict) else None
            stored.append(present(id=message["id"], role="user", content=plain, metadata=metadata))
        else:
            for at, part in enumerate(message["parts"]):
                stored += _reply_messages(f"{message['id']}.{at}", part, url)
    return stored


def _content(part: Json, url: str) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    kind = part["mediaType"].partition("/")[0]
    return {
        "type": kind if kind in ("image", "audio", "video") else "document",
        "source": {"type": "url", "value": file_url(url, part), "mimeType": part["mediaType"]},
        "metadata": present(filename=part.get("filename")),
    }


def _file_activity(part_id: str, file: Json, url: str) -> Json:
    """An assistant's message holds only text here."""
    content = present(url=file_url(url, file), mediaType=file["mediaType"], filename=file.get("filename"))
    return {"id": part_id, "role": "activity", "activityType": "file", "content": content}


def _reply_messages(part_id: str, part: Json, url: str) -> Iterator[Json]:
    if part["type"] == "text":
        yield {"id": part_id, "role": "assistant", "content": part["text"]}
    elif part["type"] == "reasoning":
        yield {"id": part_id, "role": "reasoning", "content": part["text"]}
    elif part["type"] == "file":
        yield _file_activity(part_id, part, url)
    elif part["type"] == TOOL:
        call_id, function = part["toolCallId"], {"name": part["toolName"], "arguments": dumps(part["input"])}
        calls = [{"id": call_id, "type": "function", "function": function}]
        yield {"id": part_id, "role": "assistant", "toolCalls": calls}
        if not is_open(part):
            yield present(
                id=f"{part_id}.result",
                role="tool",
                toolCallId=call_id,
                content=_result_text(part),
                error=part.get("errorText"),
            )
