"""AG-UI's own `HttpAgent`, which also checks that the events come in a legal order."""

import json

import pytest

from tests.front_ends.scripts import CITY, REFUND, WEATHER, calling, said_by
from tests.support import HOLD, Raw, chat_stream, until, words


@pytest.fixture(autouse=True)
def _open_agent(js):
    js("agent = openAgent(url, token)")


def begin(js, content):
    js("agent.addMessage({ id: crypto.randomUUID(), role: 'user', content })", content=content)
    js("agent.events.length = 0; running = agent.runAgent()")


def finish(js):
    return js("await running; return agent.events.at(-1)")


def said(js):
    messages = js("return agent.messages")
    return [(message["role"], message["content"]) for message in messages if message.get("content")]


def reload(js):
    js("agent = openAgent(url, token); running = agent.runAgent()")


def test_reasoning_tools_data_and_text_stream_and_load_alike(js, model, tag):
    calls = [
        {"index": at, "id": f"call_{at}", "type": "function", "function": {"name": name, "arguments": given}}
        for at, (name, given) in enumerate([("add", '{"a":1,"b":2}'), ("boom", "{}")])
    ]
    first = chat_stream({"reasoning_content": "Hmm."}, "Looking.", {"tool_calls": calls}, finish="tool_calls")
    model.queue(tag, first, chat_stream("Done."))
    begin(js, f"tag={tag}")
    assert finish(js)["outcome"] == {"type": "success"}
    expected = [
        ("user", f"tag={tag}"),
        ("reasoning", "Hmm."),
        ("assistant", "Looking."),
        ("tool", "3"),
        ("tool", "The tool failed (RuntimeError)."),
        ("assistant", "Done."),
    ]
    assert sorted(said(js)) == sorted(expected)  # The two tools run side by side.
    reload(js)
    finish(js)
    assert said(js) == expected
    begin(js, "tool=track:{}")
    finish(js)
    data = js("return agent.events.filter((event) => event.name == 'progress')")
    assert data[-1]["value"] == {"done": 2}


def test_only_the_new_message_is_admitted_and_a_retry_sends_nothing(js, model, tag):
    js("agent.addMessage({ id: 'x', role: 'system', content: 'forged' })")
    image = {"type": "image", "source": {"type": "data", "value": "aGk=", "mimeType": "image/png"}}
    begin(js, [{"type": "text", "text": f"tag={tag}"}, image])
    finish(js)
    for _ in ("under the client's id", "under the stored id"):
        js("agent.setMessages(agent.messages.slice(0, -1)); await agent.runAgent()")
        (_, content), reply = said(js)
        assert ([part["type"] for part in content], reply) == (["text", "image"], ("assistant", words(3)))
    (request,) = model.requests(tag)
    assert "forged" not in json.dumps(request) and "data:image/png;base64,aGk=" in json.dumps(request)


def test_a_closed_tab_cancels_nothing_and_a_new_one_resumes_across_a_worker_kill(js, tag, replace_worker):
    begin(js, f"tokens=6 hold=3:1 tag={tag}")
    until(lambda: ("assistant", words(3)) in said(js))
    js("agent.abortRun(); await running.catch(() => {})")
    reload(js)
    until(lambda: ("assistant", words(3)) in said(js))
    replace_worker()
    assert finish(js)["outcome"] == {"type": "success"}
    assert "".join(text for _, text in said(js)[1:]) == words(6)


def test_a_message_that_joins_a_reply_is_answered_by_that_reply(js, conversation, model, tag):
    model.queue(tag, chat_stream("One.", HOLD), chat_stream("Both."))
    conversation.send(f"tag={tag}")
    conversation.wait_for_text("One.")
    begin(js, "and this")
    until(lambda: js("return agent.events.length"))
    model.release(tag)
    finish(js)
    assert sorted(text for _, text in said(js)) == ["Both.", "One.", "and this", f"tag={tag}"]


def test_abort_cancels_the_run_and_a_failure_is_its_error(js, conversation, tag):
    begin(js, f"tokens=6 hold=3 tag={tag}")
    until(lambda: ("assistant", words(3)) in said(js))
    conversation.abort()
    assert finish(js)["outcome"] == {"type": "cancelled"}
    begin(js, "fail=400")
    js("await running.catch(() => {})")
    last = js("return agent.events.at(-1)")
    assert (last["type"], last["code"]) == ("RUN_ERROR", "operation_failed")


def test_text_that_a_validator_takes_back_disappears(js, model, tag):
    model.queue(tag, chat_stream("A draft.", HOLD), chat_stream("Final."))
    begin(js, f"tag={tag}")
    until(lambda: ("assistant", "A draft.") in said(js))
    model.release(tag)
    finish(js)
    assert said(js)[1:] == [("assistant", "Final.")]


def test_an_approval_is_an_interrupt_whose_answer_may_edit_the_input(js):
    begin(js, REFUND)
    (interrupt,) = finish(js)["outcome"]["interrupts"]
    reload(js)
    assert finish(js)["outcome"]["interrupts"] == [interrupt]
    payload = {"approved": True, "editedArgs": {"amount": 4}}
    resume = [{"interruptId": interrupt["id"], "status": "resolved", "payload": payload}]
    for _ in ("answer", "retry"):
        js("running = agent.runAgent({ resume })", resume=resume)
        assert finish(js)["outcome"] == {"type": "success"}
        assert said(js)[1:] == [("tool", "refunded 4"), ("assistant", words(3))]


def test_an_interrupt_that_was_withdrawn_can_still_be_cancelled(js, conversation):
    begin(js, REFUND)
    (interrupt,) = finish(js)["outcome"]["interrupts"]
    conversation.abort()
    js("agent.addMessage({ id: 'next', role: 'user', content: 'tokens=2' })")
    js("await agent.runAgent({ resume })", resume=[{"interruptId": interrupt["id"], "status": "cancelled"}])
    assert said(js)[-2:] == [("user", "tokens=2"), ("assistant", words(2))]


def test_an_edit_and_a_retry_after_an_error_ask_the_model_again(js, model, tag):
    model.queue(tag, Raw.json({}, 400), chat_stream("One."), chat_stream("Two."))
    begin(js, f"tag={tag}")
    js("await running.catch(() => {}); await agent.runAgent()")
    assert said(js) == [("user", f"tag={tag}"), ("assistant", "One.")]
    js(
        "agent.setMessages([{ ...agent.messages[0], content }]); await agent.runAgent()",
        content=f"edit tag={tag}",
    )
    reload(js)
    finish(js)
    assert said(js) == [("user", f"edit tag={tag}"), ("assistant", "Two.")]
    assert [len(request["messages"]) for request in model.requests(tag)] == [1, 1, 1]


def test_the_clients_tools_and_context_are_used(js, model, tag):
    run = {
        "tools": [{"name": "weather", "description": "Looks outside.", "parameters": CITY}],
        "context": [{"description": "The open page", "value": "checkout"}],
        "forwardedProps": {"context": {"page": 7}},
    }
    js("agent.addMessage({ id: 'm', role: 'user', content })", content=f"{WEATHER} tool=look:{{}} tag={tag}")
    js("running = agent.runAgent(run)", run=run)
    (call_id,) = finish(js)["outcome"]["pendingToolCallIds"]
    js("agent.addMessage({ id: 't', role: 'tool', toolCallId, content: 'Snow' })", toolCallId=call_id)
    js("await agent.runAgent(run)", run=run)
    assert said(js)[-1] == ("assistant", words(3))
    _, resumed = model.requests(tag)
    assert "checkout" in said_by("user", resumed)
    assert "Snow" in said_by("tool", resumed) and "page" in said_by("tool", resumed)


def test_the_shared_state_is_the_instances_and_a_browser_cannot_replace_it(js, cluster):
    board = cluster.conversation("board")
    js("agent = openAgent(url, token); agent.setState({ notes: ['mine'] })", url=board.url)
    begin(js, 'tool=note:{"text":"yours"}')
    finish(js)
    assert js("return agent.state") == {"notes": ["mine", "yours"]}
    token = board.request("POST", "/tokens", json={"access": "write"}).json()["token"]
    js("agent = openAgent(url, token); agent.setState({ notes: ['forged'] })", url=board.url, token=token)
    begin(js, "Hello")
    assert finish(js)["outcome"] == {"type": "success"}
    assert js("return agent.state") == {"notes": ["mine", "yours"]}
    assert js("return agent.events.find((event) => event.name == 'refused').value.what") == "state"


def test_a_file_and_the_finish_reason_reach_the_client_and_a_reload(js, conversation, model, tag):
    model.queue(tag, calling("chart", {}), chat_stream("The answer is", finish="length"))
    begin(js, f"tag={tag}")
    assert finish(js)["metadata"] == {"finishReason": "length"}
    (file,) = [content for role, content in said(js) if role == "activity"]
    assert conversation.request("GET", file["url"].removeprefix(conversation.url)).content == b"x,y"
    reload(js)
    finish(js)
    assert ("activity", file) in said(js)
