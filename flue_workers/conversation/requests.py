"""What each model request sent, for an operator who is looking for a cause.

A `request` note holds only what differs from the memory at that point: those of `instructions`, `tools`
and `settings` that have changed, and `messages` if they are not the history.
"""

from collections.abc import Iterable

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.memory import Memory
from flue_workers.conversation.model_messages import dump_message


def sent(notes: Iterable[Json], number: int) -> Json | None:
    """The request with this number, counted from 0 over all of an instance's `notes`."""
    memory, seen = Memory(), 0
    for note in notes:
        memory.apply(note)
        if note["type"] == "request":
            if seen == number:
                return {**memory.request_setup, "messages": _messages(memory, note)}
            seen += 1
    return None


def _messages(memory: Memory, note: Json) -> list[Json]:
    if "messages" not in note:
        return list(map(dump_message, memory.history()))
    messages: list[Json] = []
    for entry in note["messages"]:
        is_range = isinstance(entry, list)
        messages += map(dump_message, memory.messages[entry[0] : entry[1]]) if is_range else [entry]
    return messages
