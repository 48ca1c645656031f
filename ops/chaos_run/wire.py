"""Plain HTTP to whichever replica answers. It does not use the product's client, and hides no repeat."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, NamedTuple

from ops.chaos_run.fold import Json

_RETRY_PAUSE = 0.2
_PASSING = (OSError, HTTPException)


class GaveUp(Exception):
    pass


class Answer(NamedTuple):
    status: int
    body: Any
    offset: str
    is_up_to_date: bool


class Wire:
    def __init__(self, ports: list[int], chance: random.Random, surprises: list[str]) -> None:
        self._ports, self._chance, self._surprises = ports, chance, surprises

    def tries(self, deadline: float, what: str) -> Iterator[tuple[int, float]]:
        """A replica's port and the time left, again and again until the deadline."""
        while (left := deadline - time.time()) > 0:
            yield self._chance.choice(self._ports), left
            time.sleep(_RETRY_PAUSE)
        raise GaveUp(what)

    def request(self, method: str, path: str, deadline: float, body: Json | None = None) -> Answer:
        """It is repeated only once a try has ended, so that no stale copy can land after a later request."""
        for port, left in self.tries(deadline, f"no answer to {method} {path}"):
            with suppress(*_PASSING), closing(HTTPConnection("127.0.0.1", port, timeout=left)) as connection:
                response = self._open(connection, method, path, body)
                offset, is_last = (
                    response.getheader(f"Stream-{n}", "") for n in ("Next-Offset", "Up-To-Date")
                )
                return Answer(response.status, json.loads(response.read()), offset, bool(is_last))
        raise AssertionError("`tries` never ends quietly.")

    def events(self, path: str, deadline: float) -> Iterator[tuple[list[Json], str]]:
        """The chunks and next offset of each page of one SSE connection, until it breaks."""
        port, left = next(self.tries(deadline, f"no events from {path}"))
        with suppress(*_PASSING), closing(HTTPConnection("127.0.0.1", port, timeout=left)) as connection:
            held: list[Json] = []
            for line in self._open(connection, "GET", path, None):
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    if isinstance(data := json.loads(line[5:]), list):
                        held += data
                    else:
                        yield held, data["streamNextOffset"]
                        held = []
        time.sleep(_RETRY_PAUSE)

    def _open(self, connection: HTTPConnection, method: str, path: str, body: Json | None) -> HTTPResponse:
        content = None if body is None else json.dumps(body).encode()
        connection.request(method, path, content, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status >= 500:
            if response.status != 503:
                self._surprises.append(f"{method} {path} answered {response.status}: {response.read()!r}")
            raise HTTPException(response.status)
        return response
