"""Snapshots of a transcript, whole or in pages."""

import base64
import binascii

from flue_workers.conversation.batch import conversation_id, format_offset, incarnation
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.transcript import Transcript
from flue_workers.errors import Refusal, invalid_request


def snapshot(
    uid: str, head: int, transcript: Transcript, *, limit: int | None = None, start_at: str | None = None
) -> Json:
    """Every message, the newest `limit`, or those from the cursor `start_at` on."""
    first = 0
    if start_at is not None:
        first = _locate(uid, transcript, start_at)
    elif limit is not None:
        first = max(0, len(transcript.messages) - limit)
        if transcript.reply is not None:
            # Later chunks extend the unsettled reply, so a follower must have it.
            first = min(first, transcript.index_of(transcript.reply["id"]) or 0)
    body = {
        "v": 1,
        "conversationId": conversation_id(uid),
        "offset": format_offset(head),
        "incarnation": incarnation(uid),
        "messages": transcript.messages[first:],
        "settlements": transcript.settlements,
    }
    if limit is not None or start_at is not None:
        body["before"] = _cursor(uid, transcript, first)
    return body


def older_page(uid: str, transcript: Transcript, before: str, limit: int | None) -> Json:
    stop = _locate(uid, transcript, before)
    first = 0 if limit is None else max(0, stop - limit)
    return {
        "v": 1,
        "conversationId": conversation_id(uid),
        "messages": transcript.messages[first:stop],
        "before": _cursor(uid, transcript, first),
    }


def parse_cursor(cursor: str) -> tuple[str, str]:
    """The incarnation and message id that a cursor names."""
    try:
        padded = cursor + "=" * (-len(cursor) % 4)
        stream, message_id = base64.b64decode(padded, b"-_", validate=True).decode().split(" ")
    except (binascii.Error, ValueError):
        raise invalid_request("The cursor is malformed.", "Use a `before` value as it was given.") from None
    return stream, message_id


def _cursor(uid: str, transcript: Transcript, at: int) -> str | None:
    if at == 0:
        return None
    named = f"{incarnation(uid)} {transcript.messages[at]['id']}"
    return base64.urlsafe_b64encode(named.encode()).decode().rstrip("=")


def _locate(uid: str, transcript: Transcript, cursor: str) -> int:
    stream, message_id = parse_cursor(cursor)
    at = transcript.index_of(message_id)
    if stream != incarnation(uid) or at is None:
        raise Refusal(
            410,
            "history_cursor_not_found",
            "The cursor does not belong to this conversation.",
            "Read the history again without a cursor.",
            meta={"cursor": cursor},
        )
    return at
