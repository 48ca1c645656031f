"""Builders for the chunks of Flue's protocol."""

from typing import Any, Literal

from flue_workers.conversation.encoding import Json, present, timestamp
from flue_workers.ids import new_id

TextKind = Literal["text", "reasoning"]


def text_part(text: str) -> Json:
    return {"type": "text", "text": text, "state": "done"}


def message_appended(role: str, purpose: str, display: str, parts: list[Json], **more: Any) -> Json:
    message = present(
        id=new_id("entry"),
        role=role,
        purpose=purpose,
        display=display,
        parts=parts,
        timestamp=timestamp(),
        **more,
    )
    return message_replaced(message)


def message_replaced(message: Json) -> Json:
    return {"type": "message-appended", "message": message}


def empty_reply(submission_id: str) -> Json:
    """A reply to hold a data part, before the model has begun to respond."""
    return message_appended(
        "assistant", "assistant", "visible", [], submissionId=submission_id, turnId=new_id("turn")
    )


def file_added(reply: Json, file: Json) -> Json:
    """Flue's protocol has no chunk that adds a file, so the whole message is sent again."""
    parts = [
        part | ({"state": "done"} if part.get("state") == "streaming" else {}) for part in reply["parts"]
    ]
    return message_replaced({**reply, "parts": [*parts, file]})


def reset(messages: list[Json], settlements: list[Json], replaced_by: str) -> Json:
    """Replaces the whole transcript, which is the only way that Flue's protocol has to remove a message."""
    snapshot = {"v": 1, "messages": messages, "settlements": settlements}
    return {"type": "conversation-reset", "snapshot": snapshot, "replacedBy": replaced_by}


def marker(tag: str, text: str, display: str, attributes: Json | None = None, **more: Any) -> Json:
    signal = present(tagName=tag, attributes=attributes)
    return message_appended("system", "advisory", display, [text_part(text)], signal=signal, **more)


def recovery_markers() -> list[Json]:
    return [
        marker("stream_interrupted", "The reply was interrupted.", "hidden"),
        marker("stream_continued", "The reply continues from where it stopped.", "hidden"),
    ]


def message_started(message_id: str, submission_id: str) -> Json:
    return {
        "type": "message-started",
        "messageId": message_id,
        "submissionId": submission_id,
        "turnId": new_id("turn"),
        "timestamp": timestamp(),
    }


def message_delta(message_id: str, kind: TextKind, delta: str) -> Json:
    return {"type": "message-delta", "messageId": message_id, "kind": kind, "delta": delta}


def metadata(message_id: str, **fields: Any) -> Json:
    return {"type": "message-metadata", "messageId": message_id, "metadata": fields}


def text_cut_off(message_id: str, part_index: int) -> Json:
    """Says that the next text part carries straight on from this one."""
    return metadata(message_id, cutOff={str(part_index): True})


def joined(reply: Json, submission_id: str) -> Json:
    """Says how many parts the reply had when this submission's message joined it."""
    return metadata(reply["id"], joined={submission_id: len(reply["parts"])})


def message_completed(message_id: str) -> Json:
    return {"type": "message-completed", "messageId": message_id, "timestamp": timestamp()}


def tool_input(message_id: str, call_id: str, tool_name: str, arguments: Any) -> Json:
    return {
        "type": "tool-input",
        "messageId": message_id,
        "toolCallId": call_id,
        "toolName": tool_name,
        "input": arguments,
        "timestamp": timestamp(),
    }


def tool_output(call_id: str, output: Any, duration_ms: int | None = None) -> Json:
    return _tool_result("tool-output", call_id, duration_ms) | {"output": output}


def tool_error(call_id: str, text: str, duration_ms: int | None = None) -> Json:
    return _tool_result("tool-output-error", call_id, duration_ms) | {"errorText": text}


def _tool_result(kind: str, call_id: str, duration_ms: int | None) -> Json:
    return present(type=kind, toolCallId=call_id, durationMs=duration_ms, timestamp=timestamp())


def data_part(message_id: str, name: str, data: Any) -> Json:
    return {"type": "data-part", "messageId": message_id, "name": name, "data": data}


def data_of(reply: Json, name: str, missing: Any = None) -> Any:
    """What the latest `data_part` of this name left in the reply."""
    return next((part["data"] for part in reply["parts"] if part["type"] == f"data-{name}"), missing)


def submission_settled(
    submission_id: str,
    outcome: str,
    error: Json | None,
    answered_by: str | None,
    finish_reason: str | None = None,
) -> Json:
    return present(
        type="submission-settled",
        submissionId=submission_id,
        outcome=outcome,
        timestamp=timestamp(),
        error=error,
        answeredBySubmissionId=answered_by,
        finishReason=finish_reason,
    )
