"""Questions about a transcript's messages and parts that several protocols ask."""

from collections.abc import Iterable

from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import Json, well_formed_json
from flue_workers.engine.agent.deferrals import denial_text

TOOL = "dynamic-tool"
TEXTS = ("text", "reasoning")


def visible(messages: Iterable[Json]) -> list[Json]:
    """A copy of the messages that a chat shows, with lone surrogates replaced so that they can be encoded."""
    shown: list[Json] = well_formed_json([each for each in messages if each["display"] == "visible"])
    return shown


def is_open(call: Json) -> bool:
    return bool(call["state"] == "input-available")


def was_denied(call: Json) -> bool:
    return bool(call.get("errorText", "").startswith(denial_text({})))


def open_requests(reply: Json) -> list[Json]:
    """What the reply, or a sub-agent that works for it, is waiting to be answered."""
    return next((part["data"] for part in reply["parts"] if part["type"] == f"data-{APPROVALS}"), [])


def own_calls(reply: Json, kind: str) -> list[Json]:
    """The reply's own tool parts that have an open request of this kind."""
    asked = {request["toolCallId"] for request in open_requests(reply) if request["kind"] == kind}
    return [part for part in reply["parts"] if part["type"] == TOOL and part["toolCallId"] in asked]
