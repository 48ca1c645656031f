"""Credentials, gates, duplicates and bad input, over plain HTTP."""

import json
from contextlib import ExitStack

import pytest

from tests.front_ends.scripts import REFUND, said_by
from tests.support import Conversation, Raw, chat_stream, http, words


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
    ("/ai-sdk", SENDS[0][1] | {"tools": {"a b": {}}}),
    ("/ai-sdk", {"messages": [ai_sdk(id=str(number))[1]["messages"][0] for number in range(33)]}),
    ai_sdk(*[FILE | {"url": "data:image/png;base64,aGk="}] * 33),
    ("/ag-ui", {"messages": []}),
    ag_ui(7),
    ag_ui("x", runId="\ud800"),
    ag_ui("x", tools=[{"name": "a", "description": "", "parameters": {"type": "array"}}]),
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
    conversation.send(REFUND)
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


def saying(text, **fields):
    """The same message in each protocol."""
    return [(path, body | fields) for path, body in (ai_sdk({"type": "text", "text": text}), ag_ui(text))]


@pytest.mark.parametrize("protocol", [0, 1], ids=["ai-sdk", "ag-ui"])
def test_a_request_that_the_network_repeats_runs_once(conversation, model, tag, protocol):
    model.queue(tag, Raw.json({}, 400))
    failing, edit = (
        saying(f"tag={tag}")[protocol],
        saying(f"edit tag={tag}", messageId="m1", runId="r2")[protocol],
    )
    for request in (failing, failing, edit, edit, failing):
        assert post(conversation, request).status_code == 200
    assert (len(model.requests(tag)), conversation.text()) == (2, words(3))


def test_a_repeated_run_does_not_bring_back_its_state(cluster):
    board, run = cluster.conversation("board"), ag_ui('tool=note:{"text":"new"}', state={"notes": ["old"]})
    assert all('{"notes":["old","new"]}' in post(board, run).text for _ in range(2))


def test_a_repeated_regenerate_runs_once(conversation, model, tag):
    def regenerate(**fields):
        return saying(f"tag={tag}", trigger="regenerate-message", **fields)[0]

    post(conversation, saying(f"tag={tag}")[0])
    named = regenerate(messageId=conversation.history()["messages"][-1]["id"])
    assert all("w2" in post(conversation, named).text for _ in range(2))
    for _ in range(2):
        conversation.request("POST", "/ai-sdk", json=regenerate()[1], headers={"Idempotency-Key": "k"})
    assert len(model.requests(tag)) == 3


def test_a_redo_by_rest_keeps_what_the_edit_leaves_out(conversation, model, tag):
    def redo(receipt, **edit):
        return conversation.request("POST", f"/submissions/{receipt['submissionId']}/redo", json=edit)

    model.queue(tag, *map(chat_stream, ("One.", "Two.", "Three.")))
    file = {"type": "file", "data": "eCx5", "filename": "a.csv"}
    conversation.wait(first := conversation.send(f"tag={tag}", attachments=[file]))
    conversation.wait(second := redo(first).json())
    assert (redo(first).json()["submissionId"], conversation.text()) == (second["submissionId"], "Two.")
    assert redo(first, body="Too late").status_code == 409
    assert (redo(second, text="Misspelt").status_code, redo({"submissionId": "x"}).status_code) == (400, 404)
    conversation.wait(redo(second, body=f"edit tag={tag}").json())
    request = model.requests(tag)[-1]
    assert len(request["messages"]) == 1 and all(each in said_by("user", request) for each in ("edit", "x,y"))


def test_typing_in_ag_ui_denies_an_open_approval_unless_another_user_asked(conversation):
    conversation.send(REFUND)
    conversation.wait_for_tool("refund")
    conversation.request(
        "GET", f"/submissions/{conversation.history()['messages'][0]['submissionId']}?wait=30"
    )
    token = conversation.request("POST", "/tokens", json={"access": "write", "subject": "bob"}).json()[
        "token"
    ]
    path, body = ai_sdk({"type": "text", "text": "tokens=1"}, id="other")
    with http.stream(
        "POST", conversation.url + path, json=body, headers={"Authorization": f"Bearer {token}"}
    ) as held:
        assert "data-queued" in next(held.iter_lines())
    assert "RUN_FINISHED" in post(conversation, ag_ui("tokens=2")).text
    replies = [each["parts"] for each in conversation.history()["messages"] if each["role"] == "assistant"]
    assert (replies[0][0]["denied"], replies[-1][0]["text"]) == (True, words(2))


def test_every_protocols_stream_has_a_heartbeat(cluster, model, tag):
    text, headers = f"hold=0 tag={tag}", {"Authorization": f"Bearer {cluster.token}"}
    requests = [(cluster.conversation("clerk").url + path, body) for path, body in saying(text)]
    for path, given in [
        ("responses", {"input": text}),
        ("chat/completions", {"messages": [{"role": "user", "content": text}]}),
    ]:
        requests.append((f"{cluster.url}/v1/{path}", {"model": "clerk", "stream": True, **given}))
    with ExitStack() as stack:
        streams = [
            stack.enter_context(http.stream("POST", url, json=body, headers=headers))
            for url, body in requests
        ]
        assert all(": heartbeat" in stream.iter_lines() for stream in streams)
    model.release(tag)
