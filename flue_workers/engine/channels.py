"""The bus's channels, and the messages on each."""

#: To workers: the `uid` of an instance whose attempt should check on its claim.
STOPS = "stops"
#: To workers' parents: a worker has joined.
JOINS = "joins"
#: The whole message, on either of an instance's channels, when it has been deleted.
DELETED = "deleted"


def stream(uid: str) -> str:
    """Carries `<batch number>`, or `<batch number> <its chunks as JSON>` when that is small."""
    return f"stream:{uid}"


def sockets(uid: str) -> str:
    """Carries `state <version> <JSON>` and `frame <sender> <text>`."""
    return f"sockets:{uid}"


def presence(worker_id: str) -> str:
    """Carries nothing. That worker's parent subscribes to it, so that others can see it is connected."""
    return f"presence:{worker_id}"
