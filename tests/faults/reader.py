"""A live reader that keeps its place, as the protocol's clients do."""

import json
from contextlib import suppress

import httpx2

from tests.support import http


class Reader:
    def __init__(self, live):
        self.live, self.offset, self.chunks = live, "-1", []

    @property
    def text(self):
        return "".join(chunk["delta"] for chunk in self.chunks if chunk["type"] == "message-delta")

    @property
    def has_settled(self):
        return any(chunk["type"] == "submission-settled" for chunk in self.chunks)

    def read(self, chat):
        """Yield after each page, until the replica goes away."""
        with suppress(httpx2.NetworkError, httpx2.RemoteProtocolError):
            for page, offset in self._events(chat) if self.live == "sse" else self._polls(chat):
                self.offset = offset
                self.chunks += [chunk for chunk in page if chunk["type"] != "stream-checkpoint"]
                yield

    def _query(self):
        return {"view": "updates", "offset": self.offset, "live": self.live}

    def _polls(self, chat):
        while True:
            response = chat.request("GET", params=self._query()).raise_for_status()
            yield response.json(), response.headers["Stream-Next-Offset"]

    def _events(self, chat):
        page = []
        with http.stream("GET", chat.url, params=self._query()) as response:
            for line in response.iter_lines():
                if line.startswith("data: ["):
                    page = json.loads(line.removeprefix("data: "))
                elif line.startswith("data: {"):
                    yield page, json.loads(line.removeprefix("data: "))["streamNextOffset"]
                    page = []
