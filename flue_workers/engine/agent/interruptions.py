"""Exceptions that end a run from inside, without anything having gone wrong."""

from flue_workers.conversation.waits import Call


class Parked(Exception):
    """These calls need answers before the reply can go on."""

    def __init__(self, calls: list[Call]) -> None:
        super().__init__("The reply is waiting.")
        self.calls = calls


class Restart(Exception):
    """The stream now says something that this run does not know, so a new run must start from it."""
