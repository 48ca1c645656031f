"""One conversation over plain HTTP. It returns the wire's JSON and retries nothing."""

import json
import time
from urllib.parse import quote, urlsplit

import httpx2

from tests.support.waiting import PATIENCE, until

# Without keep-alive, a restarted server never meets a stale connection.
http = httpx2.Client(timeout=PATIENCE, trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))


class Conversation:
    """Wherever a method takes a `receipt`, a submission id will do."""

    def __init__(self, url, *, token=None):
        self.url, self.token = url, token

    @classmethod
    def at(cls, base_url, agent, name, *, token=None):
        return cls(f"{base_url}/agents/{agent}/{quote(name, safe='')}", token=token)

    def child(self, agent, name):
        return Conversation(f"{self.url}/sub/{agent}/{quote(name, safe='')}", token=self.token)

    def via(self, api):
        """The same conversation through another replica."""
        return Conversation(api.url + urlsplit(self.url).path, token=self.token)

    def request(self, method, path="", *, headers=None, **options):
        """Return the response, whatever its status."""
        credential = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return http.request(method, self.url + path, headers=credential | (headers or {}), **options)

    def post(self, body="", **fields):
        """Send a message and return the response. `fields` go into the JSON as they are."""
        content = json.dumps({"kind": "user", "body": body, **fields})  # Escapes lone surrogates.
        return self.request("POST", content=content, headers={"Content-Type": "application/json"})

    def send(self, body="", **fields):
        """Send a message and return its receipt."""
        return _expect(self.post(body, **fields), 202)

    def wait(self, receipt, *, timeout=PATIENCE):
        """Long-poll until the submission settles, and return its settlement."""
        for chunk in self.follow(timeout=timeout):
            settlements = chunk["snapshot"]["settlements"] if chunk["type"] == "conversation-reset" else []
            for settlement in [chunk] if chunk["type"] == "submission-settled" else settlements:
                if settlement["submissionId"] == _id(receipt):
                    return settlement

    def ask(self, body="", **fields):
        """Send a message, require that it completes, and return the reply's text."""
        settlement = self.wait(self.send(body, **fields))
        assert settlement["outcome"] == "completed", settlement
        return self.text(settlement["answeredBySubmissionId"])

    def abort(self):
        return _expect(self.request("POST", "/abort"))["aborted"]

    def submission(self, receipt):
        return _expect(self.request("GET", f"/submissions/{_id(receipt)}"))

    def history(self, **query):
        return _expect(self.request("GET", params=query))

    def parts(self, kind=None, receipt=None):
        """The parts of that submission's reply, or of the newest reply."""
        replies = [message for message in self.history()["messages"] if message["role"] == "assistant"]
        if receipt:
            replies = [message for message in replies if message.get("submissionId") == _id(receipt)]
        return [part for reply in replies[-1:] for part in reply["parts"] if kind in (None, part["type"])]

    def text(self, receipt=None):
        return "".join(part["text"] for part in self.parts("text", receipt))

    def tools(self, receipt=None):
        return self.parts("dynamic-tool", receipt)

    def updates(self, offset="-1"):
        """Every chunk after the offset so far, without checkpoints."""
        chunks, at_head = [], False
        while not at_head:
            page, offset, at_head = self._page(offset)
            chunks += page
        return chunks

    def follow(self, offset="-1", *, timeout=PATIENCE):
        """Yield chunks by long-poll, without checkpoints, and fail once the timeout has passed."""
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            try:
                page, offset, _ = self._page(offset, left, live="long-poll")
            except httpx2.ReadTimeout:
                break
            yield from page
        raise AssertionError(f"Gave up following {self.url}, which holds {self.history()}")

    def wait_for_text(self, text="w0", receipt=None):
        until(lambda: text in self.text(receipt), f"{text!r} in the reply")

    def wait_for_tool(self, name, state="input-available", receipt=None):
        """Return the tool's part once it is in that state."""

        def matching():
            return [
                part for part in self.tools(receipt) if (part["toolName"], part["state"]) == (name, state)
            ]

        return until(matching, f"tool {name} to be {state}")[0]

    def _page(self, offset, timeout=PATIENCE, **query):
        response = self.request("GET", params={"view": "updates", "offset": offset, **query}, timeout=timeout)
        chunks = [chunk for chunk in _expect(response) if chunk["type"] != "stream-checkpoint"]
        return chunks, response.headers["Stream-Next-Offset"], "Stream-Up-To-Date" in response.headers


def _id(receipt):
    return receipt if isinstance(receipt, str) else receipt["submissionId"]


def _expect(response, status=200):
    assert response.status_code == status, f"{response.request.url}: {response.status_code} {response.text}"
    return response.json()
