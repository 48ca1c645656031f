"""Snapshots of a transcript, whole or in pages. A page needs only the transcript's latest turns."""

import base64
import binascii

from flue_workers.conversation.batch import conversation_id, format_offset, incarnation
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.transcript import Transcript
from flue_workers.errors import Refusal, invalid_request

#: A page has at least this many settlements, so that a client that reconnects learns of its latest sends.
_RECENT_SETTLEMENTS = 20


def covers(latest: Transcript, *, limit: int | None, start_at: str | None, before: str | None) -> bool:
    """Whether these latest turns give the same answer to such a read as the whole transcript would."""
    if cursor := before or start_at:
        first = latest.index_of(parse_cursor(cursor)[1]) or 0
        first -= (limit or first) if before else 0
    else:
        first = 0 if limit is None else _first_of_newest(latest, limit)
    return first > 0 and len(latest.settlements) >= _RECENT_SETTLEMENTS


def snapshot(
    uid: str, head: int, transcript: Transcript, *, limit: int | None = None, start_at: str | None = None
) -> Json:
    """Every message, the newest `limit`, or those from the cursor `start_at` on."""
    first = 0
    if start_at is not None:
        first = _locate(uid, transcript, start_at)
    elif limit is not None:
        first = _first_of_newest(transcript, limit)
    messages, settlements = transcript.messages[first:], transcript.settlements
    if first:
        recent = max(0, len(settlements) - _RECENT_SETTLEMENTS)
        settlements = settlements[min([recent, *transcript.settlement_positions(messages)]) :]
    body = {
        "v": 1,
        "conversationId": conversation_id(uid),
        "offset": format_offset(head),
        "incarnation": incarnation(uid),
        "messages": messages,
        "settlements": settlements,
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


def _first_of_newest(transcript: Transcript, limit: int) -> int:
    first = max(0, len(transcript.messages) - limit)
    if transcript.reply is None:
        return first
    # Later chunks extend the unsettled reply, so a follower must have it.
    return min(first, transcript.index_of(transcript.reply["id"]) or 0)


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
