"""Each provider's real SDK, against a stand-in that refuses the histories that the provider refuses."""

import base64
import json
from datetime import datetime

import pytest

from tests.providers.stand_ins import END, PING, Call, Say, Think
from tests.support import HOLD, Raw, until
from tests.support.replies import CUT, STALL

PIXELS = base64.b64encode(b"some pixels!").decode()
IMAGE = {"type": "image", "mimeType": "image/png", "data": PIXELS}
ADD = Call("call_1", "add", {"a": 1, "b": 2})


def delays(talk):
    return [chunk["data"] for chunk in talk.chat.updates() if chunk.get("name") == "delay"]


def test_reasoning_a_tool_and_an_answer(talk):
    assert talk.send([Think("I should add."), ADD], [Think("Three."), Say("It is 3.")]).text() == "It is 3."
    assert [part["text"] for part in talk.chat.parts("reasoning")] == ["I should add.", "Three."]
    assert [part["output"] for part in talk.chat.tools()] == [3]
    usage = talk.report()["usage"]
    assert (usage["requests"], usage["inputTokens"], usage.get("estimatedRequests")) == (2, 40, None)
    assert "finishReason" not in talk.settlement()
    talk.assert_goes_on()


def test_a_stream_that_drops_or_has_no_closing_event_is_continued(talk_to_all, model):
    def begin(talk, fault):
        # When a connection drops, aiohttp discards what it has not handed over, so that text must show first.
        pause = [HOLD] if talk.name.endswith("aiohttp") else []
        return talk.send([Think("Hm."), Say("The answer is"), *pause, fault], [Say(" 42.")])

    for talk in [begin(each, fault) for fault in (CUT, END) for each in talk_to_all()]:
        talk.chat.wait_for_text("The answer is")
        model.release(talk.tag)
        assert talk.text() == "The answer is 42."
        assert "The answer is" in json.dumps(talk.requests()[1])
        talk.assert_goes_on()


def test_a_call_in_a_stream_with_no_closing_event_does_not_run(talk_to_all):
    for talk in [each.send([Think("Hm."), ADD, END], [Say("Done.")]) for each in talk_to_all()]:
        assert (talk.text(), talk.chat.tools()) == ("Done.", [])


def test_an_aborted_response_is_estimated_and_leaves_a_history_that_is_accepted(talk, model):
    talk.send([Think("Hm."), Say("The answer is"), STALL]).chat.wait_for_text("The answer is")
    talk.chat.abort()
    assert talk.settlement()["outcome"] == "aborted"
    until(lambda: not model.calls(talk.tag)["open"], "the request to close")
    usage = talk.report()["usage"]
    assert usage["estimatedRequests"] == 1
    assert usage["inputTokens"] > 1020, "The instructions alone are 1,000 tokens, and the tool counts too."
    talk.assert_goes_on()


@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_response_that_was_stopped_short_says_why(talk, reason):
    assert talk.send(talk.api.answer(Say("The answer"), finish=reason)).text() == "The answer"
    assert talk.settlement()["finishReason"] == talk.column("finish_reason") == reason
    assert talk.chat.history()["messages"][1]["metadata"] == {"finishReason": reason}
    talk.assert_goes_on()
    assert "finishReason" not in talk.settlement()


def test_a_response_that_only_reasons_up_to_its_limit_leaves_a_history_that_is_accepted(talk):
    settlement = talk.send(talk.api.answer(Think("Hm."), finish="length")).settlement()
    assert (settlement["outcome"], settlement["finishReason"]) == ("failed", "length")
    talk.assert_goes_on()


def test_a_worker_is_killed_in_a_response_that_follows_a_tool(cluster, talk_to_all):
    replies = [Think("Add."), ADD], [Think("Three."), Say("The sum"), STALL], [Say(" is 3.")]
    talks = [each.send(*replies) for each in talk_to_all()]
    for talk in talks:
        talk.chat.wait_for_text("The sum")
    cluster.workers[-1].kill()
    cluster.worker(wait=False)
    for talk in talks:
        assert talk.text() == "The sum is 3."
        assert len(talk.requests()) == 3
        assert talk.report()["usage"]["inputTokens"] > 1040
        talk.assert_goes_on()


def test_an_outage_delays_a_reply_without_holding_its_slot(talk_to_all):
    talks = [
        each.send(*map(each.api.error, (529, 500, 429, 503)), [Say("Back.")], attachments=[IMAGE])
        for each in talk_to_all()
    ]
    for talk in talks:
        assert talk.text() == "Back."
        assert len(talk.requests()) == 5, "The SDK makes no retries of its own."
        assert PIXELS in json.dumps(talk.requests()[-1])
        assert [attempt["reason"] for attempt in talk.report()["attempts"]] == ["postponed", "completed"]
        assert talk.column("crashes") == 0
        *waits, cleared = delays(talk)
        assert [each["reason"] for each in waits] == ["unavailable"] * 2 + ["rate_limited", "unavailable"]
        assert [each["tries"] for each in waits] == [1, 2, 3, 4]
        assert waits[0]["message"] == "The model's provider answered HTTP 529."
        assert datetime.fromisoformat(waits[-1]["retryAt"]) and cleared is None


def test_a_reply_can_be_aborted_while_it_waits_for_as_long_as_the_provider_asks(talk_to):
    talk = talk_to("anthropic")
    talk.send(talk.api.error(429, headers={"Retry-After": "600"}))
    until(lambda: talk.report()["status"] == "waiting", "the reply to give up its slot")
    assert delays(talk)[0]["seconds"] >= 600
    talk.chat.abort()
    assert (talk.settlement()["outcome"], delays(talk)[-1]) == ("aborted", None)
    talk.assert_goes_on()


def test_a_failure_after_retry_for_keeps_the_message_and_its_image(talk_to_all):
    talks = [each.send(*[each.api.error(500)] * 2, attachments=[IMAGE]) for each in talk_to_all("brief")]
    for talk in talks:
        assert "HTTP 500" in talk.settlement()["error"]["message"]
    for talk in talks:
        if len(talk.requests()) == 1:  # A slow machine used up `retry_for` in the first try.
            assert talk.send([Say("Yes.")]).text() == "Yes."
        else:
            talk.assert_goes_on()
        assert PIXELS in json.dumps(talk.requests()[-1])


def test_a_message_that_meets_an_empty_account_is_kept(talk_to):
    talk = talk_to("anthropic")
    words = "Your credit balance is too low to access the Anthropic API."
    assert talk.send(talk.api.error(400, words), attachments=[IMAGE]).settlement()["outcome"] == "failed"
    talk.assert_goes_on()
    assert PIXELS in json.dumps(talk.requests()[-1])


def test_later_messages_work_without_an_image_that_the_provider_now_refuses(talk):
    assert talk.send([Think("Hm."), Say("A cat.")], attachments=[IMAGE]).text() == "A cat."
    assert talk.send(*[talk.api.answer(Say("Yes."), refusing=PIXELS)] * 2).text() == "Yes."
    talk.assert_goes_on()
    assert "no longer accepts" in json.dumps(talk.requests()[-1])
    assert talk.chat.history()["messages"][0]["parts"][1]["type"] == "file"


def test_an_image_stays_when_it_is_the_new_message_that_is_refused(talk):
    talk.send([Say("A cat.")], attachments=[IMAGE]).text()
    assert talk.send(*[talk.api.error(400)] * 2).settlement()["outcome"] == "failed"
    talk.assert_goes_on()
    assert PIXELS in json.dumps(talk.requests()[-1])


def test_a_server_that_answers_an_older_image_with_500_is_sent_none(talk_to):
    talk = talk_to("chat", "brief")

    def reply(body):
        return talk.api.error(500) if PIXELS in str(body) else talk.api.answer(Say("Yes."))(body)

    assert talk.send(*[reply] * 5, attachments=[IMAGE]).settlement()["outcome"] == "failed"
    assert talk.send().text() == "Yes."


def test_pings_are_life_and_silence_is_a_stall_that_is_paid_for(talk_to_all):
    # Bedrock's stream has nothing like a ping.
    thinking = [each.send([*[PING, 0.1] * 45, Say("Yes.")]) for each in talk_to_all("impatient", "bedrock")]
    silent = [each.send([STALL], [Say("Yes.")]) for each in talk_to_all("impatient")]
    for talk in thinking:
        assert (talk.text(), len(talk.requests())) == ("Yes.", 1), talk.name
    for talk in silent:
        assert (talk.text(), delays(talk)[0]["reason"]) == ("Yes.", "stalled")
        assert talk.report()["usage"]["estimatedRequests"] == 1


def test_a_slow_summary_is_no_stall(talk_to):
    talk = talk_to("anthropic", "impatient")
    talk.send([Say("One.")]).text()
    too_long = talk.api.error(400, "prompt is too long: 210000 tokens > 200000 maximum")
    assert talk.send(too_long, [*[PING, 0.1] * 30, Say("Notes.")], [Say("Two.")]).text() == "Two."
    assert len(talk.requests()) == 4
    assert "Notes." in json.dumps(talk.requests()[-1])


def test_each_member_of_a_fallback_is_asked_once_for_each_try(talk_to):
    talk = talk_to("fallback")
    assert talk.send(*[talk.api.error(503)] * 3, [Say("Half"), END], [Say(" done.")]).text() == "Half done."
    assert [each["model"] for each in talk.requests()] == ["first", "second", "first", "second", "first"]


def test_a_fallback_moves_on_from_a_member_that_stalls(talk_to):
    talk = talk_to("fallback", "impatient")
    assert talk.send(Raw([STALL]), [Say("Yes.")]).text() == "Yes."
    assert [each["model"] for each in talk.requests()] == ["first", "second"]
    assert (delays(talk), talk.report()["usage"]["estimatedRequests"]) == ([], 1)


def test_a_request_that_is_aborted_before_its_first_token_is_not_free(talk_to):
    talk = talk_to("chat").send([STALL])
    until(talk.requests, "the request")
    talk.chat.abort()
    talk.settlement()
    assert talk.report()["usage"]["inputTokens"] > 1000


def test_a_nested_agents_stalled_or_cut_off_request_is_sent_again(talk_to):
    whole = talk_to("fallback", "nested").send(Raw([STALL]))
    streamed = talk_to("chat", "nested").send([Say("Ha"), STALL], [Say("Half"), END], [Say("Yes.")])
    for talk, asked in ((whole, ["first", "second"]), (streamed, ["scripted"] * 3)):
        assert talk.settlement()["outcome"] == "completed"
        assert [each["model"] for each in talk.requests()] == asked


def test_a_nested_agent_keeps_to_its_models_rate_limit(talk_to):
    assert talk_to("limited", "nested").send([Say("One.")]).settlement()["outcome"] == "completed"
    second = talk_to("limited", "nested").send([Say("Two.")])
    until(lambda: second.report()["status"] == "running", "the attempt to start")
    talk_to("chat", "nested").send([Say("Meanwhile.")]).settlement()
    second.chat.abort()
    assert (second.settlement()["outcome"], second.requests()) == ("aborted", [])


def test_a_member_of_a_fallback_keeps_to_its_rate_limit(talk_to):
    first, second = talk_to("limited"), talk_to("limited")
    first.send([Say("One.")]).text()
    second.send([Say("Two.")])
    until(lambda: second.chat.history()["messages"], "the attempt to start")
    talk_to("chat").assert_goes_on()
    second.chat.abort()
    assert (second.settlement()["outcome"], second.requests()) == ("aborted", [])


def test_fifty_bedrock_replies_run_at_once(talk_to, model):
    talks = [talk_to("bedrock").send([Say("Wait"), HOLD, Say("ed.")]) for _ in range(50)]
    for talk in talks:
        model.wait_until_held(talk.tag)
    for talk in talks:
        model.release(talk.tag)
    assert {talk.text() for talk in talks} == {"Waited."}
