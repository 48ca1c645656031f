"""What the production tests share: the app, credentials, and readers that show when they are cut off."""

import base64
import secrets
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support import Conversation, http, until
from tests.support.waiting import PATIENCE

APP = "tests.production.shop:app"
TOKEN = "the-operators-token"
#: For a process that must import every library itself, on a busy machine.
COLD_START = 180
PICTURE = b"\x89PNG\r\n\x1a\n\x00\xff'\\"
ATTACHMENT = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PICTURE).decode()}
STOCK = 'tool=stock:{"item":"tea"}'
REFUND = 'tool=refund:{"amount":5}'


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def created(response):
    assert response.status_code == 201, response.text
    return response.json()


class Tenant:
    """A tenant with an API key of its own."""

    def __init__(self, cluster, name=None):
        self.cluster, self.name = cluster, name or f"tenant-{secrets.token_hex(6)}"
        issued = created(self._as_operator("POST", "", json={"tenant": self.name}))
        self.key, self.key_id = issued["key"], issued["id"]

    def conversation(self, agent="shop", name=None):
        return Conversation.at(self.cluster.url, agent, name or secrets.token_hex(6), token=self.key)

    def revoke(self, key_id=None):
        assert self._as_operator("DELETE", f"/{key_id or self.key_id}").status_code == 200

    def _as_operator(self, method, path, **options):
        return http.request(method, f"{self.cluster.url}/admin/keys{path}", headers=bearer(TOKEN), **options)


def browser_token(chat, access="read", **fields):
    return created(chat.request("POST", "/tokens", json={"access": access, **fields}))


def attachment_id(chat):
    parts = [part for message in chat.history()["messages"] for part in message["parts"]]
    return next(part["id"] for part in parts if part["type"] == "file")


def open_approval(chat):
    return until(lambda: chat.request("GET", "/approvals").json()["approvals"], "an approval")[0][
        "toolCallId"
    ]


def open_socket(url, headers=None):
    return connect(
        url.replace("http", "ws", 1), additional_headers=headers, proxy=None, open_timeout=PATIENCE
    )


def until_closed(socket):
    """The code that the server closes it with, and the frames that came first."""
    frames = []
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            frames.append(socket.recv(PATIENCE))
    return closed.value.rcvd.code, frames


@contextmanager
def event_stream(url, headers):
    """The lines of a live read that has begun. They end when the server ends it."""
    query = {"view": "updates", "offset": "-1", "live": "sse"}
    with http.stream("GET", url, params=query, headers=headers) as response:
        assert response.status_code == 200
        lines = response.iter_lines()
        assert next(lines) == "event: data"
        yield lines
