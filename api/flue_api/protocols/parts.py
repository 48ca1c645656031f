"""Questions about a transcript's messages and parts that several protocols ask."""

from collections.abc import Iterable

from flue_workers.conversation.approvals import denial_text
from flue_workers.conversation.chunks import data_of
from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import Json, well_formed, well_formed_json

TOOL = "dynamic-tool"
TEXTS = ("text", "reasoning")


def visible(messages: Iterable[Json]) -> list[Json]:
    """A copy of the messages that a chat shows, with lone surrogates replaced so that they can be encoded."""
    shown: list[Json] = well_formed_json([each for each in messages if each["display"] == "visible"])
    return shown


def count_texts(parts: list[Json]) -> int:
    return sum(part["type"] in TEXTS for part in parts)


def text(reply: Json, start: int = 0) -> str:
    """The reply's text from the part at `start` on, without its reasoning."""
    texts = [at for at, part in enumerate(reply["parts"]) if at >= start and part["type"] == "text"]
    pieces = (piece for at in texts for piece in (separator_before(reply, at), reply["parts"][at]["text"]))
    return well_formed("".join(list(pieces)[1:]))


def separator_before(reply: Json, index: int) -> str:
    """A text part starts a paragraph, unless it carries on from one that was cut off."""
    earlier = (at for at in range(index - 1, -1, -1) if reply["parts"][at]["type"] == "text")
    return "" if str(next(earlier, None)) in reply.get("metadata", {}).get("cutOff", {}) else "\n\n"


def is_open(call: Json) -> bool:
    return bool(call["state"] == "input-available")


def was_denied(call: Json) -> bool:
    """By its text, since a denial that an earlier release stored has no `denied` mark."""
    return bool(call.get("errorText", "").startswith(denial_text({})))


def open_requests(reply: Json) -> list[Json]:
    """What the reply, or a sub-agent that works for it, is waiting to be answered."""
    return data_of(reply, APPROVALS) or []


def queued_notice(requests: list[Json]) -> Json:
    """Tells a chat why its message has no reply yet."""
    names = ", ".join(dict.fromkeys(request["toolName"] for request in requests))
    message = (
        f"Your message is stored. It will be answered once the earlier call to {names} has been answered."
    )
    return {"message": message, "approvals": requests}


def own_calls(reply: Json, kind: str) -> list[Json]:
    """The reply's own tool parts that have an open request of this kind."""
    asked = {request["toolCallId"] for request in open_requests(reply) if request["kind"] == kind}
    return [part for part in reply["parts"] if part["type"] == TOOL and part["toolCallId"] in asked]
