"""Credentials, gates and bad input, over plain HTTP."""

import json

import pytest

from tests.support import Conversation, words


def ai_sdk(*parts, role="user", id="m1"):
    return "/ai-sdk", {"messages": [{"id": id, "role": role, "parts": list(parts)}]}


def ag_ui(content=None, **fields):
    messages = [] if content is None else [{"id": "m1", "role": "user", "content": content}]
    return "/ag-ui", {"threadId": "t", "runId": "r", "messages": messages, **fields}


def post(conversation, request):
    path, body = request
    return conversation.request(
        "POST", path, content=json.dumps(body), headers={"Content-Type": "application/json"}
    )


def with_token(conversation, access):
    return Conversation(
        conversation.url,
        token=conversation.request("POST", "/tokens", json={"access": access}).json()["token"],
    )


def answered(call_id, approved=True):
    approval = {"id": call_id, "approved": approved}
    part = {"type": "tool-refund", "toolCallId": call_id, "state": "approval-responded", "approval": approval}
    resume = [{"interruptId": f"int-{call_id}", "status": "resolved", "payload": {"approved": approved}}]
    return [ai_sdk(part, role="assistant"), ag_ui(resume=resume)]


SENDS = [ai_sdk({"type": "text", "text": "Hello"}), ag_ui("Hello")]
FILE = {"type": "file", "mediaType": "image/png"}
BAD = [
    ("/ai-sdk", []),
    ("/ai-sdk", {"messages": []}),
    ("/ai-sdk", {"messages": [{"role": "user"}], "messageId": {}}),
    ("/ai-sdk", {"messages": ["text"]}),
    ai_sdk({"type": "text", "text": "x"}, role="system"),
    ai_sdk({"type": "text", "text": "x"}, id=""),
    ai_sdk({"type": "text", "text": "\ud800"}),
    ai_sdk({"type": "text", "text": 1}),
    ai_sdk({"type": "step-start"}),
    ai_sdk(None, {"toolCallId": []}, role="assistant"),
    ai_sdk(FILE | {"url": "/a.png"}),
    ai_sdk(FILE | {"url": "data:image/png;base64,!"}),
    ai_sdk(FILE | {"url": "data:text/html;base64,aGk="}),
    ai_sdk(*[FILE | {"url": "data:image/png;base64,aGk="}] * 33),
    ("/ag-ui", {"messages": []}),
    ag_ui(7),
    ag_ui("x", runId="\ud800"),
    ag_ui([{"type": "audio", "source": {"type": "data", "value": "aGk=", "mimeType": "audio/wav"}}]),
    ag_ui([{"type": "image", "source": {"type": "url", "value": "/a.png"}}]),
    ag_ui(resume=[{"interruptId": "odd", "status": "cancelled"}]),
    *answered("call_1", approved="yes"),
]


def test_bad_input_is_refused_and_stores_nothing(conversation):
    for request in BAD:
        response = post(conversation, request)
        assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request"), request
    for request in answered("call_1"):
        assert post(conversation, request).json()["error"]["type"] == "approval_not_found"
    assert conversation.request("GET", "/ai-sdk/chat/stream").status_code == 204
    assert conversation.request("GET").status_code == 404


def test_text_that_no_encoder_takes_does_not_stop_loading(conversation):
    conversation.ask("\ud800\0")
    assert conversation.request("GET", "/ai-sdk/messages").json()[0]["parts"][0]["text"] == "\ufffd\0"
    assert "RUN_FINISHED" in post(conversation, ag_ui()).text


def test_a_read_token_can_follow_but_neither_send_nor_answer(conversation):
    conversation.send('tool=refund:{"amount":5}')
    call_id = conversation.wait_for_tool("refund")["toolCallId"]
    reader = with_token(conversation, "read")
    assert "tool-approval-request" in reader.request("GET", "/ai-sdk/chat/stream").text
    assert '"interrupt"' in post(reader, ag_ui()).text
    assert len(reader.request("GET", "/ai-sdk/messages").json()) == 2
    stored_looking = ai_sdk({"type": "text", "text": "Hello"}, id="entry_1")
    for request in [*SENDS, stored_looking, *answered(call_id)]:
        assert post(reader, request).status_code == 403
    assert '"refunded 5"' in post(with_token(conversation, "write"), answered(call_id)[0]).text
    for request in answered(call_id, approved=False):
        assert post(conversation, request).status_code == 409


@pytest.mark.parametrize("request_", SENDS, ids=["ai-sdk", "ag-ui"])
def test_a_token_reaches_its_subtree_as_far_as_the_gate_lets_it(cluster, conversation, request_):
    writer = with_token(conversation, "write")
    assert post(writer.child("helper", "a/ag-ui"), request_).status_code == 200
    assert conversation.child("helper", "a/ag-ui").text() == words(3)
    elsewhere = Conversation(cluster.conversation("clerk").url, token=writer.token)
    for refused, status in [
        (writer.child("helper", "private"), 403),
        (elsewhere, 403),
        (Conversation(writer.url), 401),
    ]:
        assert post(refused, request_).status_code == status
        assert post(refused, ag_ui()).status_code == status
        for path in ("/ai-sdk/messages", "/ai-sdk/chat/stream"):
            assert refused.request("GET", path).status_code == status
