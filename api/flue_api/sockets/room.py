"""The sockets that one replica holds on one instance."""

from flue_api.sockets import frames
from flue_api.sockets.connection import Connection
from flue_workers.engine import channels
from flue_workers.refusals import DELETED_REASON

DELETED = (1001, DELETED_REASON)


class Room:
    def __init__(self, version: int, own_sender: str) -> None:
        self.connections: set[Connection] = set()
        #: The newest version of the state that all of them have been offered.
        self.version = version
        self._own_sender = own_sender

    def on_message(self, message: str) -> None:
        """Take a message from the instance's channel."""
        match message.split(" ", 2):
            case [channels.DELETED]:
                self.close()
            case ["state", version, encoded]:
                self.push_state(int(version), encoded)
            case ["frame", sender, text] if sender != self._own_sender:
                self.broadcast(text)

    def push_state(self, version: int, encoded: str) -> None:
        if version > self.version:
            self.version, frame = version, frames.state(encoded)
            for connection in self.connections:
                connection.push_state(version, frame)

    def broadcast(self, text: str) -> None:
        for connection in self.connections:
            connection.outbox.add(text)

    def close(self) -> None:
        """Each socket closes in a task of its own, so one that fails or hangs holds up no other."""
        for connection in self.connections:
            connection.outbox.close(*DELETED)
