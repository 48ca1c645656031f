"""What both protocols need to know about a transcript's messages and parts."""

from collections.abc import Iterable

from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import Json, well_formed_json
from flue_workers.engine.agent.deferrals import denial_text

TOOL = "dynamic-tool"
TEXTS = ("text", "reasoning")


def visible(messages: Iterable[Json]) -> list[Json]:
    """A copy of the messages that a chat shows, with text that any encoder takes."""
    shown: list[Json] = well_formed_json([each for each in messages if each["display"] == "visible"])
    return shown


def is_open(call: Json) -> bool:
    return bool(call["state"] == "input-available")


def was_denied(call: Json) -> bool:
    return bool(call.get("errorText", "").startswith(denial_text({})))


def awaiting_approval(reply: Json) -> list[Json]:
    """The reply's own calls that wait for consent. Other requests have no form in either protocol."""
    asked = {
        request["toolCallId"]
        for part in reply["parts"]
        if part["type"] == f"data-{APPROVALS}"
        for request in part["data"]
        if request["kind"] == "approval"
    }
    return [part for part in reply["parts"] if part["type"] == TOOL and part["toolCallId"] in asked]
