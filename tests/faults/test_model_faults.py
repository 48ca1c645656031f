"""The model, and what tools hand to it, go wrong."""

import json
import time

import pytest

from tests.faults.site import call, ending, expect_hang_up, reasons, streamed_text, tool_results
from tests.support import Raw, chat_stream, words


def assert_sendable(messages):
    """What providers insist on: each call has its own id, JSON arguments, and a result straight after."""
    seen, unanswered = set(), set()
    for message in messages:
        if message["role"] == "tool":
            unanswered.remove(message["tool_call_id"])
            continue
        assert not unanswered
        assert message.get("content") or message.get("tool_calls")
        for each in message.get("tool_calls", ()):
            assert each["id"] not in seen
            assert isinstance(json.loads(each["function"]["arguments"]), dict)
            seen.add(each["id"])
            unanswered.add(each["id"])
    assert not unanswered


def calling(*calls, finish="tool_calls"):
    deltas = [
        {
            "index": index,
            "id": call_id,
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        for index, (call_id, name, arguments) in enumerate(calls)
    ]
    return chat_stream({"tool_calls": deltas}, finish=finish)


def test_errors_drops_and_silence_are_retried_and_shown_text_is_continued(site, model, tag):
    faults = {"fail=429:1": 0, "fail=500:1": 0, "fail=503:1": 0, "cut=0:1": 0, "cut=3:1": 3, "stall=3:1": 3}
    faults |= {"stall=0:1": 0}
    chats = {fault: site.chat("impatient" if "stall" in fault else "fragile") for fault in faults}
    receipts = {fault: chat.send(f"tokens=6 {fault} tag={tag}{fault}") for fault, chat in chats.items()}
    for fault, chat in chats.items():
        assert ending(chat, receipts[fault]) == "completed", fault
        assert chat.text() == streamed_text(chat) == words(6), fault
        assert reasons(chat, receipts[fault]) == ["completed"]
        assert model.calls(tag + fault)["words_sent"] == 6
        retry = model.requests(tag + fault)[1]["messages"]
        assert "".join(each["content"] for each in retry if each["role"] == "assistant") == words(
            faults[fault]
        )
        expect_hang_up(model, tag + fault)
    site.assert_sound(*chats.values())


def test_a_retry_waits_for_as_long_as_the_provider_asks(site, model, tag):
    model.queue(tag, Raw.json({"error": {"message": "slow down"}}, 429, {"Retry-After": "3"}))
    began = time.monotonic()
    assert site.chat().ask(f"tag={tag}") == words(3)
    assert time.monotonic() - began >= 3  # Its own first pause is at most 1 s.


@pytest.mark.parametrize("status", [400, 401])
def test_a_refusal_fails_at_once_and_only_the_operator_reads_it(site, model, tag, status):
    model.queue(tag, Raw.json({"error": {"message": f"private-{tag}"}}, status))
    chat = site.chat()
    error = chat.wait(chat.send(f"tag={tag}"))["error"]
    assert error["type"] == "operation_failed" and f"HTTP {status}" in error["message"]
    assert model.calls(tag)["requests"] == 1
    assert f"private-{tag}" in site.workers[0].log()
    assert "private-" not in json.dumps([chat.history(), chat.updates()])
    site.assert_sound(chat)


MALFORMED = {
    "cut-off arguments": [calling(("a", "charge", '{"gate": "ne'), finish="length")],
    "invalid JSON": [calling(("a", "charge", "{gate}"))],
    "wrong types": [calling(("a", "charge", '{"gate": []}'))],
    "an unknown tool": [calling(("a", "nothing", "{}"))],
    "an unknown tool, again and again": [calling((name, "nothing", "{}")) for name in "abcde"],
    "one id twice in a reply": [calling(("a", "charge", "{}"), ("a", "charge", "{}"))],
    "one id in two replies": [calling(("a", "charge", "{}"))] * 2,
    "NUL and surrogates in a call": [calling(("a\0", "char\ud800ge", '{"gate": "\\ud800\\u0000"}'))],
    "NUL and surrogates in text": [chat_stream("a\0b", "c\ud800d")],
    "an empty reply": [chat_stream()],
    "only empty replies": [chat_stream()] * 2,
    "a reply that is not a stream": [Raw(["<html>"], content_type="text/html")],
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_reply_leaves_a_history_that_providers_accept(site, model, tag, fault):
    model.queue(tag, *MALFORMED[fault])
    chat = site.chat()
    receipt = chat.send(f"tag={tag}")
    assert ending(chat, receipt) in ("completed", "operation_failed")
    assert len(reasons(chat, receipt)) == 1
    assert chat.ask(f"tag={tag}-next") == words(3)
    for request in model.requests(tag) + model.requests(f"{tag}-next"):
        assert_sendable(request["messages"])
    site.assert_sound(chat)


@pytest.mark.parametrize(
    ("kind", "state"),
    [(kind, "output-available") for kind in ("nul", "bytes", "nan")]
    + [(kind, "output-error") for kind in ("surrogate", "object", "cycle", "huge")],
)
def test_an_awkward_tool_result_is_stored_or_becomes_a_tool_error(site, model, tag, kind, state):
    chat = site.chat("fragile")
    assert chat.ask(f"{call('give', kind=kind)} tag={tag}") == words(3)
    assert [part["state"] for part in chat.tools()] == [state]
    assert_sendable(model.calls(tag)["last_messages"])
    site.kill_pool_process(site.pool_process())  # So that the next turn reads it back from the ledger.
    site.assert_sound(chat)


@pytest.mark.parametrize("kind", ["cancelled", "exit", "interrupt"])
def test_whatever_a_tool_raises_is_a_tool_error(site, model, tag, kind):
    chat = site.chat("fragile")
    assert chat.ask(f"{call('throw', kind=kind)} {call('charge')} tag={tag}") == words(3)
    assert [part["state"] for part in chat.tools()] == ["output-error", "output-available"]
    assert tool_results(model, tag)[1] == "charged"
    site.assert_sound(chat)


def test_a_refused_write_to_another_instance_fails_the_reply_instead_of_stranding_it(site):
    chat = site.chat("careless")
    assert ending(chat, chat.send()) == "internal_error"
    site.assert_nothing_left()


def test_the_step_limit_counts_across_attempts(site, model, tag):
    chat = site.chat("limited")
    site.crash_at("tool_result")
    receipt = chat.send(f"{call('charge')} rounds=100 tag={tag}")
    assert ending(chat, receipt) == "step_limit_exceeded"
    assert len(reasons(chat, receipt)) == 2
    assert model.calls(tag)["requests"] == 4
    site.assert_sound(chat)
