"""Bad input gets the protocol's error or works. It never gets a 500, and a refusal stores nothing."""

import base64
import json
import socket
from http.client import HTTPResponse

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st

from flue_api.http.json_input import ValueCounter
from flue_api.http.uploads import AttachmentBody
from flue_workers import Refusal
from tests.sockets.client import Clients
from tests.support import Conversation, http, query, words

JSON = {"Content-Type": "application/json"}


def image(data, mime_type="image/png", **more):
    return {"attachments": [{"type": "image", "data": data, "mimeType": mime_type, **more}]}


def first_answer(cluster, start_of_request):
    """The response to a request whose end is never sent."""
    with socket.create_connection(("127.0.0.1", cluster.apis[0].port), timeout=30) as connection:
        connection.sendall(start_of_request)
        response = HTTPResponse(connection)
        response.begin()
        return response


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
        image("AAAAA"),
        image("é"),
        image(" "),
        image("AAAA", "text/html"),
        image("AAAA", "image/png\r\nSet-Cookie: a=b"),
        image("AAAA", "application/pdf"),
        image("A" * 14_680_068),
        {"attachments": image("AAAA")["attachments"] * 33},
        {"whenBusy": "later"},
        dict.fromkeys(map(str, range(200))),
    ],
    ids=range(11),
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
    answer = first_answer(module_cluster, f"{head}Content-Length: 99999999999\r\n\r\n".encode())
    assert (answer.status, json.load(answer)["error"]["type"]) == (413, "payload_too_large")


def test_a_route_that_takes_no_body_does_nothing_if_it_is_sent_an_oversized_one(module_cluster):
    chat = module_cluster.conversation(name="kept")
    chat.send("x")
    head = b"DELETE /agents/probe/kept HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n"
    assert first_answer(module_cluster, head).status == 413
    assert chat.request("GET").status_code == 200


@pytest.mark.parametrize("path", ["", "/ai-sdk", "/fork", "/approvals/x"])
def test_millions_of_values_are_refused_long_before_their_end(module_cluster, path):
    head = f"POST /agents/probe/many{path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    start = f'{head}Content-Length: 30000050\r\n\r\n{{"kind":"user","body":"x","initialData":['
    answer = first_answer(module_cluster, start.encode() + b"[]," * 600_000)
    assert (answer.status, json.load(answer)["error"]["message"]) == (
        413,
        "JSON may hold at most 500000 values.",
    )


async def test_a_frame_of_too_many_values_closes_its_socket(module_cluster):
    async with Clients() as clients:
        client = await clients.open(module_cluster.conversation("team"))
        await client.send('{"type":"cf_agent_state","state":[' + "[]," * 600_000 + "0]}")
        assert await client.closed() == (1009, "JSON may hold at most 500000 values.")


def values_in(value):
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + values_in(item) for item in items)


TRICKY = st.text('"\\,[]{} é', max_size=6)


@settings(derandomize=True, deadline=None)
@given(
    st.recursive(TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner)), st.integers(1, 9)
)
def test_values_are_counted_whatever_the_strings_hold_and_wherever_the_pieces_end(value, size):
    raw, count = json.dumps([value]).encode(), values_in([value])

    def is_accepted(limit, size):
        counter = ValueCounter(limit)
        try:
            for start in range(0, len(raw), size):
                counter.feed(raw[start : start + size])
        except Refusal:
            return False
        return True

    assert is_accepted(count, len(raw)) and not is_accepted(count - 1, size)
    # An empty array or object that two pieces share counts twice.
    assert is_accepted(2 * count, size)


def test_a_quotes_byte_in_utf_16_does_not_hide_values():
    with pytest.raises(Refusal):
        ValueCounter(10).feed(('["\u2200"' + ",0" * 20 + "]").encode("utf-16"))


@pytest.mark.parametrize(
    "body", [{}, {"input": "x"}, {"body": "x"}, {"message": "x"}, {"kind": "user", "message": "x"}], ids=str
)
def test_a_body_of_the_wrong_shape_is_shown_a_right_one(module_cluster, refused, body):
    chat = module_cluster.conversation()
    refused(response := chat.request("POST", json=body), 400, "invalid_request")
    error = response.json()["error"]
    assert ("body: Field required" if "kind" in body else "`kind`") in error["message"]
    right = json.JSONDecoder().raw_decode(error["details"].partition("A valid body: ")[2])[0]
    assert chat.request("POST", json=right).status_code == 202


def test_a_field_is_read_in_either_spelling(module_cluster):
    chat = module_cluster.conversation()
    files = [{"type": "image", "data": "AAAA", "mime_type": "image/png"}]
    first = chat.send("x", idempotency_key="k", initial_data=1, attachments=files)
    again = chat.send("x", idempotencyKey="k", initialData=1, **image("AAAA"))
    assert (again["submissionId"], again["deduplicated"]) == (first["submissionId"], True)
    assert chat.post("x", when_busy="later").status_code == 400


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


@pytest.mark.parametrize(
    ("fields", "media_type"),
    [
        ({"data": "+/8=", "mimeType": "Audio/OGG; codecs=opus"}, "audio/ogg"),
        ({"data": "-_8", "mimeType": "text/csv;charset=UTF-8"}, "text/csv"),
        ({"data": "+/8", "mimeType": 'text/csv; charset="Windows-1252"'}, "text/csv; charset=windows-1252"),
        ({"data": "data:video/webm;codecs=vp8,opus;base64,+/8="}, "video/webm"),
        ({"data": "data:;base64,+/\r\n8=", "filename": "a.JSON"}, "application/json"),
        ({"data": "+/8=", "mimeType": "application/vnd.ms-excel", "filename": "a.csv"}, "text/csv"),
        ({"data": "+/8=", "mimeType": "", "filename": "README"}, "application/octet-stream"),
    ],
    ids=range(7),
)
def test_a_file_is_read_as_people_send_it(fields, media_type):
    file = AttachmentBody.model_validate({"type": "file", **fields}).attachment()
    assert (file.data, file.media_type) == (b"\xfb\xff", media_type)


def test_the_root_leads_to_the_console(module_cluster):
    assert http.get(module_cluster.url, follow_redirects=True).url.path == "/console/"


def test_a_body_saved_with_a_byte_order_mark_is_accepted(module_cluster):
    content = json.dumps({"kind": "user", "body": "tokens=1"}).encode("utf-8-sig")
    headers = {"Content-Type": "Application/JSON; charset=UTF-8"}
    assert module_cluster.conversation().request("POST", content=content, headers=headers).status_code == 202


def test_the_openapi_document_types_the_protocol(module_cluster):
    document = http.get(f"{module_cluster.url}/openapi.json").json()
    send = document["paths"]["/agents/{agent}/{name}"]["post"]
    assert send["responses"]["202"]["content"]["application/json"]["schema"]["$ref"].endswith("/Receipt")
    bodies = send["requestBody"]["content"]["application/json"]["schema"]["oneOf"]
    assert [each["$ref"].rpartition("/")[2] for each in bodies] == ["UserMessage", "Signal", "WorkflowInput"]
    schemathesis.openapi.from_dict(document).validate()
    child = document["paths"]["/agents/{agent}/{name}/sub/{child_agent}/{child_name}/approvals"]
    assert {"child_agent", "child_name"} < {each["name"] for each in child["parameters"]} and "get" in child
    assert http.get(f"{module_cluster.url}/docs").status_code == 200
