"""Logins for the app in `desk`, and the calls that its tests share."""

import json
import secrets

from tests.support import Conversation, http

APP = "tests.users.desk:app"
TOKEN = "the-operators-token"


class Person:
    def __init__(self, cluster, token, subject=None):
        self.cluster, self.token, self.subject = cluster, token, subject

    def chat(self, agent="desk", name=None):
        return Conversation.at(self.cluster.url, agent, name or secrets.token_hex(6), token=self.token)

    def at(self, chat):
        """Someone's conversation, with this person's credential."""
        return Conversation(chat.url, token=self.token)

    def request(self, method, path, **options):
        return Conversation(self.cluster.url, token=self.token).request(method, path, **options)

    def conversations(self, **query):
        response = self.request("GET", "/conversations", params=query)
        assert response.status_code == 200, response.text
        return response.json()


class Company:
    """A fresh tenant. `back_end` holds its API key."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, f"tenant-{secrets.token_hex(6)}"
        headers = {"Authorization": f"Bearer {TOKEN}"}
        key = http.post(f"{cluster.url}/admin/keys", headers=headers, json={"tenant": self.name}).json()
        self.back_end, self.key_id = Person(cluster, key["key"]), key["id"]

    def user(self, subject, **principal):
        token = json.dumps({"tenant": self.name, "subject": subject, **principal}).encode().hex()
        return Person(self.cluster, token, subject)


def mint(chat, headers=None, **fields):
    """The same conversation, with a new browser token that may write."""
    response = chat.request("POST", "/tokens", json={"access": "write", **fields}, headers=headers)
    assert response.status_code == 201, response.text
    return Conversation(chat.url, token=response.json()["token"])


def answered(chat):
    return chat.request("GET", "/approvals", params={"status": "answered"}).json()["approvals"]
