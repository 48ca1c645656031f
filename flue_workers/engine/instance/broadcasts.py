"""Frames for all of an instance's sockets. They are not stored: a socket that is away misses them."""

from collections.abc import Callable
from typing import Any

from flue_workers.conversation.encoding import dumps, jsonable, well_formed
from flue_workers.coordination.bus import Bus
from flue_workers.engine import channels
from flue_workers.ids import new_id


def frame_text(message: Any) -> str:
    """Text as it is, and anything else as JSON."""
    text = well_formed(message) if isinstance(message, str) else dumps(jsonable(message))
    if text.strip() == "null":
        raise ValueError("A frame cannot be just `null`: the `agents` client throws on it.")
    return text


class Broadcasts:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        #: Marks this process's frames on the bus, since its own sockets have had them already.
        self.sender = new_id("proc")
        #: Each is called with the `uid` and the text, whether or not Redis is up.
        self.local: list[Callable[[str, str], None]] = []

    def send(self, uid: str, text: str) -> None:
        for deliver in self.local:
            deliver(uid, text)
        self._bus.publish(channels.sockets(uid), f"frame {self.sender} {text}")
