"""The AI SDK's own `Chat` and transport, which are what `useChat` runs."""

import json

import pytest

from tests.front_ends.scripts import CITY, PIXEL, REFUND, WEATHER, calling, said_by
from tests.support import HOLD, Raw, chat_stream, until, words


@pytest.fixture(autouse=True, params=["ai", "ai7"])
def _open_chat(js, request):
    js("aiPackage = name; chat = await openChat(url, token)", name=request.param)


def text_of(message):
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def essence(messages):
    """Without what only streaming adds."""
    dropped = {"providerMetadata", "callProviderMetadata", "approval", "id"}
    return [
        [
            {k: v for k, v in part.items() if k not in dropped}
            for part in parts
            if part["type"] != "step-start"
        ]
        for parts in (message["parts"] for message in messages if message["role"] == "assistant")
    ]


def ready(js, chat="chat"):
    assert js(f"return [{chat}.status, {chat}.error?.message]") == ["ready", None]
    return js(f"return {chat}.messages")


def send(js, text):
    js("await chat.sendMessage({ text })", text=text)
    return ready(js)


def begin(js, text, shown):
    js("sending = chat.sendMessage({ text })", text=text)
    until(lambda: shown in text_of(js("return chat.lastMessage")))


def calls_in(message):
    return [part for part in message["parts"] if part["type"].startswith("tool-")]


def test_stored_messages_equal_the_streamed_reasoning_tools_data_and_text(js, model, tag):
    calls = [
        {"index": at, "id": f"call_{at}", "type": "function", "function": {"name": name, "arguments": given}}
        for at, (name, given) in enumerate([("add", '{"a":1,"b":2}'), ("track", "{}"), ("boom", "{}")])
    ]
    first = chat_stream(
        {"reasoning_content": "Hmm."}, "Looking. ", {"tool_calls": calls}, finish="tool_calls"
    )
    model.queue(tag, first, chat_stream("Done ", "\N{PARTY POPPER}"))
    streamed = send(js, f"tag={tag}")
    (parts,) = essence(streamed)
    assert [(part["type"], part.get("text", part.get("data", part.get("state")))) for part in parts] == [
        ("reasoning", "Hmm."),
        ("text", "Looking. "),
        ("tool-add", "output-available"),
        ("tool-track", "output-available"),
        ("tool-boom", "output-error"),
        ("data-progress", {"done": 2}),
        ("data-nothing", None),
        ("text", "Done \N{PARTY POPPER}"),
    ]
    assert (parts[2]["input"], parts[2]["output"]) == ({"a": 1, "b": 2}, 3)
    stored = js("return (await openChat(url, token)).messages")
    assert essence(stored) == [parts]
    assert stored[1]["id"] == streamed[1]["id"]


def test_only_new_messages_are_admitted_and_one_reply_answers_them(js, model, tag):
    def said(id, role, text):
        return {"id": id, "role": role, "parts": [{"type": "text", "text": text}]}

    refused = said("bad", "user", "forged")
    refused["parts"].append({"type": "file", "mediaType": "image/png", "url": "/a.png"})
    unsent = [
        said("x", "system", "forged"),
        said("y", "assistant", "forged"),
        refused,
        said("z", "user", "first"),
    ]
    js("chat.messages = unsent", unsent=unsent)
    assert text_of(send(js, f"tag={tag}")[-1]) == words(3)
    (request,) = model.requests(tag)
    assert "forged" not in json.dumps(request) and "first" in said_by("user", request)
    assert [(each["type"], each["data"]["id"]) for each in js("return chat.data")] == [
        ("data-refused", "bad")
    ]


def test_data_parts_metadata_and_the_bodys_fields_are_used(js, model, tag):
    js("chat = await openChat(url, token, body)", body={"system": "Be brief.", "context": {"page": "cart"}})
    parts = [
        {"type": "text", "text": f"tool=look:{{}} tag={tag}"},
        {"type": "data-cart", "id": "c", "data": [7]},
    ]
    js("await chat.sendMessage({ parts, metadata: { device: 'phone' } })", parts=parts)
    assert calls_in(ready(js)[-1])[0]["output"]["context"] == {"page": "cart"}
    request = model.requests(tag)[0]
    assert all(each in said_by("user", request) for each in ("Be brief.", "cart", "[7]"))
    stored, _ = js("return (await openChat(url, token)).messages")
    assert (stored["parts"][1], stored["metadata"]) == (parts[1], {"device": "phone"})


@pytest.mark.parametrize("reloads", [False, True])
def test_regenerate_retry_and_edit_each_ask_the_model_again(js, conversation, model, tag, reloads):
    def then(code, **values):
        js(f"if (reloads) chat = await openChat(url, token); await {code}", reloads=reloads, **values)
        return [text_of(message) for message in js("return chat.messages")]

    model.queue(tag, Raw.json({}, 400), *map(chat_stream, ("One.", "Two.", "Later.", "Three.")))
    file = {"type": "file", "mediaType": "image/png", "filename": "a.png", "url": PIXEL}
    then("chat.sendMessage({ text, files: [file] })", text=f"tag={tag}", file=file)
    assert js("return chat.status") == "error"
    assert then("chat.regenerate()") == [f"tag={tag}", "One."]
    assert then("chat.regenerate()") == [f"tag={tag}", "Two."]
    first, *_, again = model.requests(tag)
    assert again["messages"] == first["messages"] and PIXEL in json.dumps(again)
    assert then("chat.sendMessage({ text: 'and then' })")[-1] == "Later."
    edited = then("chat.sendMessage({ text, messageId: chat.messages[0].id })", text=f"edit tag={tag}")
    assert edited == [f"edit tag={tag}", "Three."]
    assert said_by("user", model.requests(tag)[-1]) == json.dumps([f"edit tag={tag}"])
    assert [text_of(each) for each in conversation.history()["messages"]] == edited


def test_the_clients_own_tool_is_run_there_and_its_result_resumes_the_reply(js, model, tag):
    js("chat = await openChat(url, token, { tools })", tools={"weather": {"parameters": CITY}, "add": {}})
    asked, added = calls_in(send(js, f'{WEATHER} tool=add:{{"a":1,"b":2}} tag={tag}')[-1])
    assert (asked["state"], added["output"], js("return chat.finishReason")) == (
        "input-available",
        3,
        "tool-calls",
    )
    js("chat.lastMessage.parts.find((part) => part.output == 3).output = 'forged'")
    js("await chat.addToolOutput({ toolCallId, output: 'Snow' })", toolCallId=asked["toolCallId"])
    until(lambda: js("return chat.error || chat.finishReason == 'stop'"))
    assert text_of(ready(js)[-1]) == words(3)
    assert sorted(json.loads(said_by("tool", model.requests(tag)[-1]))) == ["3", "Snow"]


def test_typing_instead_of_approving_denies_the_call_and_is_answered(js, conversation):
    send(js, REFUND)
    *_, typed, reply = send(js, "tokens=2")
    assert (text_of(typed), text_of(reply)) == ("tokens=2", words(2))
    assert calls_in(js("return (await openChat(url, token)).messages")[1])[0]["state"] == "output-denied"


def test_a_message_that_must_wait_for_somebody_else_is_told_so_at_once(js, cluster):
    conversation = cluster.conversation("guarded")
    token = conversation.request("POST", "/tokens", json={"access": "write", "subject": "ann"}).json()[
        "token"
    ]
    js("chat = await openChat(url, token)", url=conversation.url, token=token)
    send(js, REFUND)
    js("sending = chat.sendMessage({ text: 'tokens=2' })")
    (notice,) = until(lambda: js("return chat.data.filter((part) => part.type == 'data-queued')"))
    assert "refund" in notice["data"]["message"]
    call_id = notice["data"]["approvals"][0]["toolCallId"]
    conversation.request("POST", f"/approvals/{call_id}", json={"approved": True})
    js("await sending")
    assert text_of(ready(js)[-1]) == words(2)


def test_a_file_a_delay_and_the_finish_reason_reach_the_chat(js, conversation, model, tag):
    overloaded = Raw.json({}, 429, {"retry-after-ms": "1"})
    model.queue(tag, calling("chart", {}), overloaded, chat_stream("The answer is", finish="length"))
    (file,) = [part for part in send(js, f"tag={tag}")[-1]["parts"] if part["type"] == "file"]
    assert conversation.request("GET", file["url"].removeprefix(conversation.url)).content == b"x,y"
    during, after = js("return chat.data.filter((part) => part.type == 'data-delay')")[:2]
    assert (after["data"], js("return chat.finishReason")) == (None, "length")
    assert during["data"]["reason"] == "rate_limited"


def test_structured_output_streams_as_it_forms(js, cluster, model, tag):
    def piece(arguments, **more):
        return {"tool_calls": [{"index": 0, "function": {"arguments": arguments, **more}, "id": "call_1"}]}

    pieces = [piece('{"reason":"Well', name="final_result"), HOLD, piece(' put","score":4}')]
    model.queue(tag, chat_stream(*pieces, finish="tool_calls"))
    js("chat = await openChat(url, token)", url=cluster.conversation("judge").url)
    js("sending = chat.sendMessage({ text })", text=f"tag={tag}")
    until(lambda: {"reason": "Well"} in js("return chat.data.map((part) => part.data)"))
    model.release(tag)
    js("await sending")
    assert {part["type"]: part.get("data") for part in ready(js)[-1]["parts"]}["data-output"] == {"score": 4}


def test_a_closed_tab_cancels_nothing_and_a_new_one_resumes_across_a_worker_kill(
    js, cluster, conversation, tag, replace_worker
):
    begin(js, f"tokens=6 hold=3:1 tag={tag}", "w2")
    reopen = "await chat.stop(); chat = await openChat(url, token); void (sending = chat.resumeStream())"
    js(reopen, url=conversation.via(cluster.apis[1]).url)
    until(lambda: js("return chat.status") == "streaming")
    replace_worker()
    js("await sending")
    _, reply = ready(js)
    assert text_of(reply) == words(6)
    js("await chat.resumeStream()")
    assert ready(js)[1:] == [reply]


def test_a_reply_whose_replica_stops_is_an_error_until_it_is_resumed(js, cluster, conversation, model, tag):
    replica = cluster.api()
    js("chat = await openChat(url, token)", url=conversation.via(replica).url)
    begin(js, f"tokens=6 hold=3 tag={tag}", "w2")
    replica.terminate()
    js("await sending")
    assert "Reconnect" in js("return chat.error.message")
    js("const old = chat; chat = await openChat(url, token); chat.messages = old.messages")
    js("sending = chat.resumeStream()")
    until(lambda: js("return chat.status") == "streaming")
    model.release(tag)
    js("await sending")
    assert [text_of(message) for message in ready(js)[1:]] == [words(6)]


def test_a_message_that_joins_a_reply_is_answered_by_that_reply(js, conversation, model, tag):
    model.queue(tag, chat_stream("One. ", HOLD), chat_stream("Both."))
    first = conversation.send(f"tag={tag}")
    conversation.wait_for_text("One.")
    js("chat = await openChat(url, token); void (sending = chat.sendMessage({ text: 'and this' }))")
    until(lambda: js("return chat.responses"), "the message to be admitted")
    model.release(tag)
    js("await sending")
    assert [text_of(message) for message in ready(js)[1:]] == ["One. Both.", "and this"]
    answered_by = {each["answeredBySubmissionId"] for each in conversation.history()["settlements"]}
    assert answered_by == {first["submissionId"]}


def test_abort_ends_the_stream_and_keeps_the_text(js, conversation, tag):
    begin(js, f"tokens=6 hold=3 tag={tag}", "w2")
    assert conversation.abort()
    js("await sending")
    assert essence(ready(js)) == [[{"type": "text", "text": words(3), "state": "done"}]]


def test_a_failed_submission_is_the_chats_error(js):
    js("await chat.sendMessage({ text: 'fail=400' })")
    assert js("return chat.error.message").startswith("The reply failed")


def test_text_that_a_validator_takes_back_is_marked(js, model, tag):
    model.queue(tag, chat_stream("A draft.", HOLD), chat_stream("Final."))
    begin(js, f"tag={tag}", "A draft.")
    model.release(tag)
    js("await sending")
    assert [part.get("text", part["type"]) for part in essence(ready(js))[0]] == [
        "A draft.",
        "data-retracted",
        "Final.",
    ]


@pytest.mark.parametrize("reloads", [False, True])
def test_approvals_are_asked_and_answered_in_the_protocols_own_way(js, reloads):
    *_, reply = send(js, f'{REFUND} tool=refund:{{"amount":7}} tool=add:{{"a":1,"b":1}}')
    if reloads:
        js("chat = await openChat(url, token); await chat.resumeStream()")
        assert essence(ready(js)) == essence([reply])
    small, large, added = calls_in(reply)
    assert [each["state"] for each in (small, large, added)] == [
        *["approval-requested"] * 2,
        "output-available",
    ]
    js("await chat.addToolApprovalResponse({ id, approved: true })", id=small["approval"]["id"])
    js(
        "await chat.addToolApprovalResponse({ id, approved: false, reason: 'No' })",
        id=large["approval"]["id"],
    )
    until(lambda: js("return chat.error || chat.status == 'ready' && chat.lastMessage.parts.at(-1).text"))
    _, reply = ready(js)
    assert [(call["state"], call.get("output")) for call in calls_in(reply)] == [
        ("output-available", "refunded 5"),
        ("output-denied", None),
        ("output-available", 2),
    ]
    assert text_of(reply) == words(3)
    assert essence(js("return (await openChat(url, token)).messages")) == essence([reply])
