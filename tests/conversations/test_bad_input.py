"""Bad input gets the protocol's error or works. It never gets a 500, and a refusal stores nothing."""

import base64
import json
import socket

import pytest

from tests.support import Conversation, http, query, words

JSON = {"Content-Type": "application/json"}


def image(data, mime_type="image/png", **more):
    return {"attachments": [{"type": "image", "data": data, "mimeType": mime_type, **more}]}


@pytest.fixture
def refused(module_cluster):
    """Checks a response's error, and that the ledger is as it was when the test began."""

    def rows():
        tables = ("instances", "submissions", "attachments")
        return [query(module_cluster.database_url, f"SELECT count(*) FROM flue_{name}") for name in tables]

    before = rows()

    def check(response, status, kind):
        assert (response.status_code, response.json()["error"]["type"]) == (status, kind), response.text
        assert response.headers["x-content-type-options"] == "nosniff"
        assert rows() == before

    return check


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b'{"kind":', "invalid_json"),
        (b'{"kind":"user","body":"\xff"}', "invalid_json"),
        (b'{"kind":"user","body":"x","initialData":NaN}', "invalid_json"),
        (b'{"kind":"user","body":"x","initialData":1e999}', "invalid_json"),
        (b'{"kind":"user","body":"x","initialData":' + b"9" * 5000 + b"}", "invalid_json"),
        (b'{"kind":"user","body":"x","initialData":' + b"[" * 64 + b"]" * 64 + b"}", "invalid_request"),
        (b"[" * 100_000, "invalid_request"),
        (b"", "invalid_request"),
        (b"null", "invalid_request"),
        (b'{"kind":["user"],"body":"x"}', "invalid_request"),
        (b'{"kind":"\\ud800","body":"x"}', "invalid_request"),
        (b'{"kind":"signal","type":"t","body":"x","tagName":"a\\n"}', "invalid_request"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_broken_body_is_refused(module_cluster, refused, content, kind):
    refused(module_cluster.conversation().request("POST", content=content, headers=JSON), 400, kind)


@pytest.mark.parametrize(
    "fields",
    [
        image("not base64!"),
        image("AAA"),
        image("é"),
        image(" "),
        image("AAAA", "text/html"),
        image("AAAA", "image/png\r\nSet-Cookie: a=b"),
        image("AAAA", "application/pdf"),
        image("A" * 14_680_068),
        {"attachments": image("AAAA")["attachments"] * 33},
        {"whenBusy": "later"},
    ],
    ids=range(10),
)
def test_a_bad_field_is_refused(module_cluster, refused, fields):
    refused(module_cluster.conversation().post("x", **fields), 400, "invalid_request")


@pytest.mark.parametrize("name", ["a%00b", "%20", "%ff", "%ED%A0%80", "x" * 513, "%2E%2E"])
def test_an_unusable_name_is_refused(module_cluster, refused, name):
    refused(Conversation(f"{module_cluster.url}/agents/probe/{name}").post("x"), 400, "invalid_request")


@pytest.mark.parametrize("path", ["nobody/x", "member/x", "probe/x/sub/member/y", "%00/x"])
def test_a_path_that_no_agent_serves_is_refused(module_cluster, refused, path):
    refused(Conversation(f"{module_cluster.url}/agents/{path}").post("x"), 404, "agent_not_found")


def test_an_agent_without_a_model_takes_no_message(module_cluster, refused):
    refused(module_cluster.conversation("team").post("x"), 400, "invalid_request")


def test_an_oversized_body_is_refused_before_it_is_sent(module_cluster):
    head = "POST /agents/probe/big HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", module_cluster.apis[0].port), timeout=30) as connection:
        connection.sendall(f"{head}Content-Length: 99999999999\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_an_oversized_body_of_unstated_length_is_refused(module_cluster, refused):
    pieces = (b" " * 2**20 for _ in range(33))
    refused(
        module_cluster.conversation().request("POST", content=pieces, headers=JSON), 413, "payload_too_large"
    )


@pytest.mark.parametrize(
    "name", ["a/b?c#d e", "世界👩‍👩‍👧" * 70, "sub", "abort", "%41", "x'; --", "a\nb"], ids=range(7)
)
def test_any_other_name_is_its_own_conversation(module_cluster, name):
    chat = module_cluster.conversation(name=name)
    receipt = chat.send("tokens=2")
    assert receipt["streamUrl"] == chat.url
    assert chat.wait(receipt)["outcome"] == "completed"
    assert len(chat.history()["messages"]) == 2


@pytest.mark.parametrize("body", ["", " ", "nul \0", "lone \ud800", "é\u2028\r\n"], ids=range(5))
def test_any_text_comes_back_unchanged_and_the_conversation_goes_on(module_cluster, body):
    chat = module_cluster.conversation()
    assert chat.ask(body, initialData={body: body}) == words(3)
    assert chat.history()["messages"][0]["parts"][0]["text"] == body
    assert chat.ask("tokens=2") == words(2)


def test_nul_is_allowed_in_keys_signals_and_file_names(module_cluster):
    chat = module_cluster.conversation()
    signal = {"kind": "signal", "type": "t\0", "attributes": {'"\0': "<\0"}, "idempotencyKey": "k\0"}
    first = chat.send("x", **signal)
    assert chat.send("x", **signal)["submissionId"] == first["submissionId"]
    assert chat.wait(first)["outcome"] == "completed"
    assert chat.ask("tokens=1", **image("AAAA", filename="a\0.png")) == words(1)
    for path in ("/attachments/a%00", "/submissions/a%00"):
        assert chat.request("GET", path).status_code == 400
    assert chat.post("x", uid="a\0").status_code == 404


def test_base64_as_a_command_line_tool_wraps_it_is_accepted(module_cluster):
    chat, picture = module_cluster.conversation(), bytes(range(256))
    chat.ask("tokens=1", **image(base64.encodebytes(picture).decode()))
    file = chat.history()["messages"][0]["parts"][1]
    assert chat.request("GET", f"/attachments/{file['id']}").content == picture


def test_a_body_saved_with_a_byte_order_mark_is_accepted(module_cluster):
    content = json.dumps({"kind": "user", "body": "tokens=1"}).encode("utf-8-sig")
    headers = {"Content-Type": "Application/JSON; charset=UTF-8"}
    assert module_cluster.conversation().request("POST", content=content, headers=headers).status_code == 202


def test_the_openapi_document_types_the_protocol(module_cluster):
    document = http.get(f"{module_cluster.url}/openapi.json").json()
    send = document["paths"]["/agents/{agent}/{name}"]["post"]
    assert send["responses"]["202"]["content"]["application/json"]["schema"]["$ref"].endswith("/Receipt")
    assert set(send["requestBody"]["content"]["application/json"]["schema"]["discriminator"]["mapping"]) == {
        "user",
        "signal",
    }
    assert http.get(f"{module_cluster.url}/docs").status_code == 200
