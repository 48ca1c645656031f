"""Every route that the server has, tried with every credential that must not work on it.

A new route is covered as soon as it exists. One with a new path parameter or body needs a value below.
"""

import json
import re
import secrets
from typing import NamedTuple

import pytest
from fastapi.routing import iter_route_contexts
from websockets.exceptions import ConnectionClosed

from flue_api import create_api
from flue_workers import App
from flue_workers.ledger.schema import metadata
from flue_workers.settings import Settings
from tests.production import deployment
from tests.production.deployment import (
    ATTACHMENT,
    REFUND,
    STOCK,
    Tenant,
    attachment_id,
    bearer,
    browser_token,
    open_approval,
    open_socket,
)
from tests.support import http, query, until
from tests.support.waiting import PATIENCE

APP, TOKEN = deployment.APP, deployment.TOKEN

U = "/agents/{agent}/{name}"
PUBLIC = ("/", "/healthz", "/readyz", "/docs", "/openapi.json", "/console")
OPERATOR_ONLY = ("/admin/keys", "/admin/workers", "/metrics")
STAFF_ONLY = ("/admin", U + "/schedules")
WEATHER = {"name": "weather", "arguments": "{}"}
BODIES = {
    U: {"kind": "user", "body": "hello"},
    U + "/approvals/{tool_call_id}": {"approved": True},
    ("PUT", U + "/history"): {"messages": []},
    ("PATCH", U): {"title": "Renamed"},
    U + "/schedules": {"callback": "remind", "payload": "tea", "delay": 86_400},
    U + "/run": {"body": "hello"},
    U + "/ai-sdk": {"messages": [{"id": "m", "role": "user", "parts": [{"type": "text", "text": "hello"}]}]},
    U + "/ag-ui": {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "hi"}]},
    U + "/submissions/{submission_id}/redo": {},
    "/v1/chat/completions": {
        "model": "shop",
        "messages": [
            {"role": "assistant", "tool_calls": [{"id": "{client_call_id}", "function": WEATHER}]},
            {"role": "tool", "tool_call_id": "{client_call_id}", "content": "Snow"},
        ],
    },
    "/v1/responses": {
        "model": "shop",
        "previous_response_id": "{response_id}",
        "input": [{"type": "function_call_output", "call_id": "{client_call_id}", "output": "Snow"}],
    },
    "/mcp": {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "shop", "arguments": {"message": "hello", "conversation": "front"}},
    },
    "/admin/keys": {"tenant": "another"},
    "/admin/failures/retry": {"submissionIds": ["sub_any"]},
    "/admin/failures/dismiss": {"submissionIds": ["sub_any"]},
}
OWNER = "ada"
#: Path parameters that the caller makes up. Any other names something that one tenant owns.
CHOSEN = {
    "agent": "shop",
    "name": "front",
    "chat_id": "any",
    "leaf": "any",
    "number": 0,
    "event": "any",
    "subject": OWNER,
}
#: These serve any credential, each with what is its own.
FOR_EVERYONE = ("/conversations", "/v1/conversations", "/v1/models")


class Route(NamedTuple):
    method: str
    path: str

    @property
    def writes(self):
        return self.method not in ("GET", "HEAD", "SOCKET")


def route_table():
    settings = Settings(database_url="sqlite:///unused.db", redis_url="redis://127.0.0.1:1")
    routes = [
        Route(method, route.path_format or route.original_route.path_format)
        for route in iter_route_contexts(create_api(App(), settings).routes)
        for method in sorted(route.methods or ["SOCKET"])
    ]
    assert {Route("POST", U), Route("SOCKET", U), Route("POST", "/admin/keys")} <= set(routes)
    return [route for route in routes if "/" + route.path.split("/")[1] not in PUBLIC]


class Victim:
    """A tenant whose user has one of everything, and no work in motion."""

    def __init__(self, cluster):
        self.cluster, self.tenant = cluster, Tenant(cluster)
        self.chat = chat = self.tenant.conversation(CHOSEN["agent"], CHOSEN["name"])
        # Minted while the name was still free.
        minted = http.post(f"{chat.url}/tokens", headers=self.login("bob"), json={"access": "write"})
        self.early_token = minted.json()["token"]
        with open_socket(chat.url, self.login(OWNER)) as socket:
            socket.recv(PATIENCE)
        words = secrets.token_hex(8)
        chat.ask(f"{words} {STOCK}", attachments=[ATTACHMENT])
        failed = chat.send("fail=400")
        assert chat.wait(failed)["outcome"] == "failed"
        parked = chat.send(REFUND)
        asking = {
            "model": "shop",
            "input": "tool=weather:{}",
            "tools": [{"type": "function", "name": "weather"}],
        }
        response = http.post(f"{cluster.url}/v1/responses", headers=self.login(OWNER), json=asking).json()
        self.ids = {
            "response_id": response["id"],
            "client_call_id": response["output"][0]["call_id"],
            "tool_call_id": open_approval(chat),
            "attachment_id": attachment_id(chat),
            "submission_id": failed["submissionId"],
            "schedule_id": chat.request("GET", "/schedules").json()["schedules"][0]["id"],
            "uid": failed["uid"],
            "key_id": self.tenant.key_id,
        }
        self.secrets = [words, self.tenant.name, parked["submissionId"], *self.ids.values()]
        # Or the search index would catch up in the background, and change the rows during a test.
        until(self.is_indexed)

    def is_indexed(self):
        found = http.get(f"{self.cluster.url}/admin/instances?search=any", headers=bearer(self.tenant.key))
        return "indexing" not in found.raise_for_status().json()

    def login(self, subject):
        return {"Cookie": f"tenant={self.tenant.name}; user={subject}"}

    def rows(self):
        own = f"(SELECT uid FROM flue_instances WHERE tenant = '{self.tenant.name}')"
        selects = [
            f"SELECT t::text FROM {name} t WHERE "
            + (f"tenant = '{self.tenant.name}'" if "tenant" in table.c else f"instance_uid IN {own}")
            for name, table in metadata.tables.items()
            if {"tenant", "instance_uid"} & set(table.c.keys())
        ]
        return sorted(query(self.cluster.database_url, " UNION ALL ".join(selects)))

    def call(self, route, headers, *, read=True):
        """The status and the text of the answer. A socket's close code 4xxx counts as the status xxx."""
        url = self.cluster.url + route.path.format(**CHOSEN, **self.ids)
        if route.method == "SOCKET":
            with open_socket(url, headers) as socket:
                try:
                    return 200, socket.recv(PATIENCE) + socket.recv(PATIENCE)
                except ConnectionClosed as closed:
                    return closed.rcvd.code - 4000, ""
        body = json.dumps(BODIES.get(route.path if route.method == "POST" else route))
        body = json.loads(re.sub(r"\{(\w+)\}", lambda name: self.ids[name[1]], body))
        if route.path == "/mcp":
            # A refused call is a result that says so.
            response = http.post(
                url, headers=headers | {"Accept": "application/json, text/event-stream"}, json=body
            )
            return 403 if '"type":"forbidden"' in response.text else response.status_code, response.text
        with http.stream(route.method, url, headers=headers, json=body) as response:
            return response.status_code, response.read().decode() if read else ""


@pytest.fixture(scope="module")
def read_victim(module_cluster):
    return Victim(module_cluster)


@pytest.fixture(params=route_table(), ids=" ".join)
def route(request):
    return request.param


@pytest.fixture
def victim(module_cluster, read_victim, route):
    return Victim(module_cluster) if route.writes else read_victim


def test_a_route_serves_its_owner_and_nobody_else(module_cluster, victim, route):
    chat, rival, dismissed = victim.chat, Tenant(module_cluster), Tenant(module_cluster, victim.tenant.name)
    dismissed.revoke()
    reader = bearer(browser_token(chat)["token"])
    refused = {
        "no credential": (401, {}),
        "a made-up key": (401, bearer("flk_made-up")),
        "a revoked key": (401, bearer(dismissed.key)),
        "an expired login": (401, {"Cookie": f"tenant={victim.tenant.name}; until=1"}),
        "a sibling's token": (403, bearer(browser_token(victim.tenant.conversation(), "write")["token"])),
        "a child's token": (403, bearer(browser_token(chat.child("branch", "north"), "write")["token"])),
    }
    is_operators, is_staffs = route.path.startswith(OPERATOR_ONLY), route.path.startswith(STAFF_ONLY)
    if route.writes:
        refused["a read-only login"] = (403, {"Cookie": f"tenant={victim.tenant.name}; readonly=1"})
    if route.writes or is_staffs or not route.path.startswith(U):
        refused["a read-only token"] = (403, reader)
    if is_staffs:
        refused["the owner, who is not staff"] = (403, victim.login(OWNER))
    if is_operators:
        refused["the tenant's own key"] = (403, bearer(victim.tenant.key))
    # The other users of the tenant, by each way in which a request can be theirs.
    neighbours = {
        "another user": victim.login("bob"),
        "a key acting for another user": bearer(victim.tenant.key) | {"Flue-Subject": "bob"},
        "another user's early token": bearer(victim.early_token),
    }
    if route.path.startswith(FOR_EVERYONE):
        neighbours |= {who: refused.pop(who)[1] for who in ("a sibling's token", "a child's token")}
        del refused["a read-only token"]
    else:
        refused |= {who: (403, headers) for who, headers in neighbours.items()}
    before = victim.rows()

    statuses = {who: victim.call(route, headers)[0] for who, (_, headers) in refused.items()}
    assert statuses == {who: status for who, (status, _) in refused.items()}

    # Another tenant is refused the victim's ids. At a path that it may choose, it finds its own instance.
    names_an_id = any(f"{{{name}}}" in route.path for name in victim.ids)
    for headers in (bearer(rival.key), bearer(rival.key) | {"Flue-Tenant": victim.tenant.name}):
        status, text = victim.call(route, headers)
        assert status in (403, 404) if names_an_id or is_operators else status < 500
        assert not [secret for secret in [*victim.secrets, '"tea"'] if secret in text]
    for headers in neighbours.values():
        text = victim.call(route, headers)[1]
        assert not [secret for secret in victim.secrets if secret in text]
    assert victim.rows() == before

    # The same request does work for its owner, so the refusals were not down to a malformed one.
    owner = bearer(TOKEN) if is_operators else bearer(victim.tenant.key) if is_staffs else victim.login(OWNER)
    if route.method == "PUT":  # It only creates.
        chat.request("DELETE")
    assert victim.call(route, owner, read=False)[0] < 300
    if route.path.startswith(U) and not (route.writes or is_staffs):
        assert victim.call(route, reader, read=False)[0] < 300
