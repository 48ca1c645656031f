"""What the stream gains when a reply stops short, whoever stops it."""

from flue_workers.conversation import chunks
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.conversation.inputs import input_chunk
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.transcript import Transcript

INTERRUPTED = dumps(
    {
        "type": "interrupted",
        "message": "The call was interrupted before its result was stored. Its outcome is unknown: "
        "it may or may not have taken effect.",
    }
)
NOT_RUN = dumps({"type": "interrupted", "message": "The reply ended before this call ran."})
# Data parts that say something only while the reply is unsettled.
APPROVALS = "approvals"
DELAY = "delay"
PARTIAL_OUTPUT = "partial-output"

#: The note that ends a turn, and the one that also makes the model forget the turn's input.
CLOSED_NOTES = ({"type": "closed", "forgetInput": False}, {"type": "closed", "forgetInput": True})

_MARKED_ERRORS = {
    "submission_aborted": ("submission_aborted", "aborted"),
    "submission_retry_exhausted": ("submission_interrupted", "exhausted_retry_budget"),
    "submission_interrupted": ("submission_interrupted", "interrupted_before_input"),
}


def close_response(transcript: Transcript) -> Batch:
    """End a model response that was cut off, keeping its text for the model to continue from."""
    if transcript.reply is None or not transcript.response_is_open:
        return Batch()
    note = {"type": "partial", "text": transcript.response_text()}
    return Batch([chunks.message_completed(transcript.reply["id"])], [note])


def close_reply(transcript: Transcript, started: set[str]) -> Batch:
    """Leave nothing of the reply streaming, running or waiting."""
    batch = close_response(transcript)
    batch.chunks += [
        chunks.tool_error(call_id, INTERRUPTED if call_id in started else NOT_RUN)
        for call_id in transcript.open_calls()
    ]
    batch.chunks += [
        *cleared(transcript, APPROVALS, []),
        *cleared(transcript, DELAY),
        *cleared(transcript, PARTIAL_OUTPUT),
    ]
    return batch


def cleared(transcript: Transcript, name: str, empty: object = None) -> list[Json]:
    """Empty the reply's data part of this name, if it has one. The protocol cannot remove a part."""
    reply = transcript.reply
    if reply and chunks.data_of(reply, name, empty) != empty:
        return [chunks.data_part(reply["id"], name, empty)]
    return []


def settlement_chunks(submission_id: str, settlement: Settlement, answered_by: str | None) -> list[Json]:
    """One submission's settlement, after its marker if it was aborted or given up on."""
    settled = chunks.submission_settled(
        submission_id, settlement.outcome, settlement.error, answered_by, settlement.finish_reason
    )
    if settlement.error is None or settlement.error["type"] not in _MARKED_ERRORS:
        return [settled]
    tag, reason = _MARKED_ERRORS[settlement.error["type"]]
    attributes = {"submissionId": submission_id, "kind": "direct", "reason": reason}
    shown = {"outcome": settlement.outcome}
    return [
        chunks.marker(tag, settlement.error["message"], "diagnostic", attributes, settlement=shown),
        settled,
    ]


def unanswered(submission_id: str, stored: Json) -> Json:
    """Shows a message that settles before its turn. The model never sees it."""
    return input_chunk(submission_id, stored, unanswered=True)


def closed_note(settlement: Settlement) -> Json:
    return dict(CLOSED_NOTES[settlement.rejects_input])


def started_calls(notes: list[Json]) -> set[str]:
    return {note["toolCallId"] for note in notes if note["type"] == "started"}


def has_running_tool(notes: list[Json]) -> bool:
    running: set[str] = set()
    for note in notes:
        if note["type"] == "started":
            running.add(note["toolCallId"])
        elif note["type"] in ("result", "deferred"):
            running.discard(note["toolCallId"])
    return bool(running)
