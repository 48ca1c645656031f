"""The bus's channels, and the messages on each."""

#: To workers: the `uid` of an instance whose attempt should check on its claim.
STOPS = "stops"
#: The whole message, on either of an instance's channels, when it has been deleted.
DELETED = "deleted"


def stream(uid: str) -> str:
    """Carries `<batch number>`, or `<batch number> <its chunks as JSON>` when that is small."""
    return f"stream:{uid}"


def sockets(uid: str) -> str:
    """Carries `state <version> <JSON>` and `frame <sender> <text>`."""
    return f"sockets:{uid}"
