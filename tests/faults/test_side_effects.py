"""A pool process dies at each moment of an attempt, on both databases."""

import pytest

from tests.faults.site import call, ending, reasons, streamed_text, tool_results
from tests.support import chat_stream, until, words


@pytest.fixture(scope="module", params=["postgres", "sqlite"])
def site(request, open_site, tmp_path_factory):
    sqlite = {"database_url": f"sqlite:///{tmp_path_factory.mktemp('ledger')}/ledger.db"}
    # With this lease, only the parent's report of the death can bring recovery about.
    with open_site(env={"FLUE_LEASE": 600}, **sqlite if request.param == "sqlite" else {}) as site:
        yield site.start()


def test_a_reply_continues_when_its_pool_process_dies(site, model, tag):
    pid, chat = site.pool_process(), site.chat()
    receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
    chat.wait_for_text("w2")
    site.kill_pool_process(pid)
    assert ending(chat, receipt) == "completed"
    assert chat.text() == streamed_text(chat) == words(6)
    assert model.calls(tag)["words_sent"] == 6
    assert reasons(chat, receipt) == ["crashed", "completed"]
    site.assert_sound(chat)


@pytest.mark.parametrize(
    ("point", "charges", "result"),
    [
        ("claim", 1, "charged"),
        ("input", 1, "charged"),
        ("response", 1, "charged"),
        ("tool_call", 0, "outcome is unknown"),
        ("tool_ran", 1, "outcome is unknown"),
        ("tool_result", 1, "charged"),
        ("settlement", 1, "charged"),
    ],
)
def test_a_crash_at_any_point_settles_once_and_repeats_no_tool(site, model, tag, point, charges, result):
    chat = site.chat()
    site.crash_at(point)
    receipt = chat.send(f"{call('charge')} tag={tag}")
    assert ending(chat, receipt) == "completed"
    assert reasons(chat, receipt) == ["crashed", "completed"]
    assert len(site.effects(chat, "charge")) == charges
    [told] = tool_results(model, tag)
    assert result in told
    assert chat.text() == streamed_text(chat) == words(3)
    assert [message["role"] for message in chat.history()["messages"]].count("user") == 1
    if point.startswith("tool"):
        assert model.calls(tag)["requests"] == 2
    site.assert_sound(chat)


def test_a_crash_after_the_last_token_buys_no_word_again(site, model, tag):
    pid, chat = site.pool_process(), site.chat()
    receipt = chat.send(f"tokens=3 hold=3:1 tag={tag}")
    chat.wait_for_text("w2")
    site.kill_pool_process(pid)
    assert ending(chat, receipt) == "completed"
    assert chat.text() == words(3)
    assert model.calls(tag)["words_sent"] == 3
    site.assert_sound(chat)


def test_a_stored_reply_is_settled_without_asking_the_model_again(site, model, tag):
    pid, chat = site.pool_process(), site.chat()
    model.queue(tag, chat_stream("I linger"))
    receipt = chat.send(f"tag={tag}")
    next(chunk for chunk in chat.follow() if chunk["type"] == "message-completed")
    site.kill_pool_process(pid)
    site.open(chat, "output")
    assert ending(chat, receipt) == "completed"
    assert chat.text() == "I linger"
    assert model.calls(tag)["requests"] == 1
    site.assert_sound(chat)


def test_of_a_parallel_batch_each_call_is_kept_reported_or_rerun(site, model, tag):
    chat = site.chat()
    receipt = chat.send(
        f"{call('charge', gate='never')} {call('look_up', gate='end')} {call('charge')} tag={tag}"
    )
    chat.wait_for_tool("charge", "output-available")
    site.wait_for(chat, "charge", 2)
    site.kill_pool_process(site.wait_for(chat, "look_up")["pid"])
    site.wait_for(chat, "look_up", 2)
    site.open(chat, "end")

    assert ending(chat, receipt) == "completed"
    assert [part["state"] for part in chat.tools()] == [
        "output-error",
        "output-available",
        "output-available",
    ]
    assert len(site.effects(chat, "charge")) == 2
    kept, rerun, reported = sorted(tool_results(model, tag))
    assert (kept, rerun) == ("charged", "found") and "outcome is unknown" in reported
    site.assert_sound(chat)


@pytest.mark.parametrize(("point", "first_step_runs"), [("step_ran", 2), ("step_result", 1)])
def test_a_step_keeps_its_result_and_its_key_across_attempts(site, point, first_step_runs):
    chat = site.chat()
    site.crash_at(point)
    chat.ask(call("check_out"))
    reserve, pay = chat.tools()[0]["output"]
    assert reserve != pay
    assert [effect["key"] for effect in site.effects(chat, "step")] == [reserve] * first_step_runs + [pay]

    chat.ask(call("check_out"))
    assert not {reserve, pay} & set(chat.tools()[0]["output"])
    site.assert_sound(chat)


def test_a_tool_that_always_crashes_fails_alone(site, model, tag):
    talker, worker, culprit = site.chat("fragile"), site.chat("limited"), site.chat("limited")
    talking, working = talker.send(f"tokens=6 hold=3 tag={tag}"), worker.send(call("look_up", gate="end"))
    talker.wait_for_text("w2")
    site.wait_for(worker, "look_up")

    assert ending(culprit, culprit.send(call("crash"))) == "submission_retry_exhausted"
    assert len(site.effects(culprit, "crash")) == 3
    until(lambda: len(site.effects(worker, "look_up")) == 2)
    model.release(tag)
    site.open(worker, "end")
    assert ending(talker, talking) == ending(worker, working) == "completed"
    assert talker.text() == words(6)
    site.assert_sound(talker, worker, culprit)
