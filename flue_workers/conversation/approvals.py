"""What a reply shows of the answers that its tool calls were given."""

from collections.abc import Iterable

from flue_workers.conversation import chunks
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.waits import Wait


def denial_text(answer: Json) -> str:
    return f"The call was denied. {answer.get('reason', '')}".strip()


def show_answers(transcript: Transcript, asked: Iterable[Wait]) -> list[Json]:
    """Mark the open calls that were edited or denied. It gives nothing for what is already shown."""
    if (reply := transcript.reply) is None:
        return []
    parts = [dict(part) for part in reply["parts"]]
    open_calls = {part["toolCallId"]: part for part in parts if part.get("state") == "input-available"}
    denials = []
    for wait in asked:
        if (answer := wait.answer) is None or (part := open_calls.get(wait.call.id)) is None:
            continue
        if is_denial(wait):
            part |= {"denied": True, **({"expired": True} if answer.get("expired") else {})}
            denials.append(chunks.tool_error(wait.call.id, denial_text(answer)))
        elif answer.get("input", part["input"]) != part["input"]:
            part |= {"input": answer["input"], "originalInput": part["input"], "edited": True}
    # Flue's protocol has no chunk that changes a call, so the whole message is sent again.
    return [chunks.message_replaced({**reply, "parts": parts}), *denials] if parts != reply["parts"] else []


def is_denial(wait: Wait) -> bool:
    """Choosing not to rerun a cut-off call is no denial: that call may have taken effect."""
    return wait.call.kind != "interrupted" and (wait.answer or {}).get("approved") is False
