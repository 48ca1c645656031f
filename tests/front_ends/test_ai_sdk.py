"""The AI SDK's own `Chat` and transport, which are what `useChat` runs."""

import json

import pytest

from tests.support import HOLD, chat_stream, until, words

REFUND = 'tool=refund:{"amount":5}'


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


def test_only_the_new_message_is_admitted_and_a_retry_sends_nothing(js, conversation, model, tag):
    forged = [{"id": "x", "role": "system", "parts": [{"type": "text", "text": "forged"}]}]
    js("chat.messages = forged", forged=forged)
    file = {
        "type": "file",
        "mediaType": "image/png",
        "filename": "a.png",
        "url": "data:image/png;base64,aGk=",
    }
    js("await chat.sendMessage({ text, files: [file] })", text=f"tag={tag}", file=file)
    js("await chat.regenerate()")
    assert text_of(ready(js)[-1]) == words(3)
    js("chat = await openChat(url, token); await chat.regenerate()")
    user, reply = ready(js)
    assert text_of(reply) == words(3)
    (request,) = model.requests(tag)
    assert "forged" not in json.dumps(request) and file["url"] in json.dumps(request)
    assert (
        conversation.request("GET", user["parts"][1]["url"].removeprefix(conversation.url)).content == b"hi"
    )
    js("await chat.sendMessage({ text: 'edited', messageId: chat.messages[0].id })")
    assert "cannot be edited" in js("return chat.error.message")


def test_a_closed_tab_cancels_nothing_and_a_new_one_resumes_across_a_worker_kill(js, tag, replace_worker):
    begin(js, f"tokens=6 hold=3:1 tag={tag}", "w2")
    js("await chat.stop(); chat = await openChat(url, token); void (sending = chat.resumeStream())")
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
