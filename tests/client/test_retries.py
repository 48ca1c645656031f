"""What the client does when the network or the server misbehaves."""

import json
import pickle
import subprocess
import sys

import httpx2
import pytest

from flue_workers.client import ApiError, Client, Unreachable

RECEIPT = {"submissionId": "sub_1", "streamUrl": "http://flue.test/agents/a/b", "offset": "0_1", "uid": "u"}


class Server:
    """Gives its answers in turn, and repeats the last. Time passes only when the client sleeps."""

    def __init__(self, monkeypatch):
        self.requests, self.pauses = [], []
        for module in ("clients", "conversation", "transport"):
            monkeypatch.setattr(f"flue_workers.client.{module}.time", self)

    def sleep(self, seconds):
        self.pauses.append(seconds)

    def monotonic(self):
        return sum(self.pauses)

    def answering(self, *answers, name="b"):
        def handle(request):
            answer = answers[min(len(self.requests), len(answers) - 1)]
            self.requests.append(request)
            if isinstance(answer, Exception):
                raise answer
            return answer

        http = httpx2.Client(transport=httpx2.MockTransport(handle))
        return Client("http://flue.test/", http=http).conversation("a", name)


@pytest.fixture
def server(monkeypatch):
    return Server(monkeypatch)


def refusal(status, kind="runtime_unavailable", **headers):
    return httpx2.Response(
        status, json={"error": {"type": kind, "message": "No.", "details": ""}}, headers=headers
    )


def page(next_offset, *batches, incarnation="inc_1"):
    chunks = [{"type": "novelty", "position": {"batch": batch, "index": 0}} for batch in batches]
    checkpoint = {"type": "stream-checkpoint", "incarnation": incarnation}
    return httpx2.Response(200, json=[checkpoint, *chunks], headers={"Stream-Next-Offset": next_offset})


def test_a_send_is_repeated_under_one_idempotency_key(server):
    busy = refusal(429, **{"Retry-After": "7"})
    answers = (
        httpx2.ReadError("lost"),
        httpx2.Response(502, text="<html>"),
        busy,
        httpx2.Response(202, json=RECEIPT),
    )
    assert server.answering(*answers).send("hi", when_busy="queue", uid=None).submission_id == "sub_1"
    (body,) = {request.content for request in server.requests}
    assert json.loads(body).keys() == {"kind", "body", "whenBusy", "uid", "idempotencyKey"}
    assert server.pauses[-1] == 7


def test_a_refusal_is_not_retried(server):
    with pytest.raises(ApiError) as raised:
        server.answering(refusal(409, "submission_conflict")).send("hi")
    assert len(server.requests) == 1
    assert pickle.loads(pickle.dumps(raised.value)).type == "submission_conflict"


def test_retries_end(server):
    with pytest.raises(Unreachable, match=r"flue\.test"):
        server.answering(httpx2.ConnectError("refused")).send("hi")
    assert 50 < sum(server.pauses) <= 60


def test_a_timeout_cuts_retries_short(server):
    with pytest.raises(TimeoutError):
        server.answering(refusal(503)).wait("sub_1", timeout=3)
    assert sum(server.pauses) == pytest.approx(3)


@pytest.mark.parametrize("operation", ["abort", "delete"])
def test_what_may_have_taken_effect_is_not_repeated(server, operation):
    conversation = server.answering(httpx2.ConnectError("refused"), httpx2.ReadError("lost"))
    with pytest.raises(Unreachable, match="lost"):
        getattr(conversation, operation)()
    assert len(server.requests) == 2


@pytest.mark.parametrize("rebuilt", [refusal(416, "stream_offset_gone"), page("0_9", 9, incarnation="inc_2")])
def test_a_rebuilt_stream_is_read_from_its_start(server, rebuilt):
    stream = server.answering(page("0_5", 5), rebuilt, page("0_1", 1, incarnation="inc_2")).stream("0_4")
    assert [next(stream).position.batch for _ in range(2)] == [5, 1]
    assert [request.url.params["offset"] for request in server.requests] == ["0_4", "0_5", "-1"]


@pytest.mark.parametrize(("name", "encoded"), [("a/b?c", b"a%2Fb%3Fc"), ("..", b"%2E%2E")])
def test_a_name_stays_one_path_segment(server, name, encoded):
    server.answering(httpx2.Response(202, json=RECEIPT), name=name).send("hi")
    assert server.requests[0].url.raw_path == b"/agents/a/" + encoded


def test_importing_it_loads_no_server_code():
    code = "import sys, flue_workers.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"celery", "fastapi", "pydantic_ai", "redis", "sqlalchemy"} & set(loaded.split())
