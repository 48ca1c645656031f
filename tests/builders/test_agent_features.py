"""Pydantic AI's own features behave as they do without us, across a crash too."""

from tests.builders.helpers import calling, effects, outcome, replace_worker, shown_to, tool
from tests.support import HOLD, chat_stream, words

PROMPTS = {"Be brief.", "You serve Ada.", "Greet Ada."}


def output(chat):
    return [part["data"] for part in chat.parts("data-output")]


def test_structured_output_is_validated_and_reaches_the_client_as_data(cluster, model, tag):
    chat = cluster.conversation("judge")
    model.queue(tag, calling("final_result", "a", score=11), calling("final_result", "b", score=9))
    assert outcome(chat, chat.send(f"tag={tag}")) == "completed"
    assert (output(chat), chat.tools()) == ([{"score": 9}], [])
    assert "Ten at most." in shown_to(model, tag)[-1]
    assert (outcome(chat, chat.send(tool("final_result", score=2))), output(chat)) == (
        "completed",
        [{"score": 2}],
    )


def test_output_that_never_validates_fails_and_the_conversation_goes_on(cluster):
    chat = cluster.conversation("judge")
    assert outcome(chat, chat.send(f"{tool('final_result', score=11)} rounds=9")) == "operation_failed"
    assert (outcome(chat, chat.send(tool("final_result", score=2))), output(chat)) == (
        "completed",
        [{"score": 2}],
    )


def test_prompts_deps_and_emit_work_on_every_turn(cluster, model, tag):
    chat = cluster.conversation("greeter")
    chat.ask(initialData={"name": "Ada"})
    chat.ask(f"{tool('whoami')} tag={tag}")
    assert sorted(shown_to(model, tag, "system")) == sorted(PROMPTS)
    assert (chat.tools()[0]["output"], chat.parts("data-progress")[0]["data"]) == ("Ada", {"done": 1})


def test_the_system_prompt_survives_a_first_message_that_failed(cluster, model, tag):
    chat = cluster.conversation("clerk")
    assert outcome(chat, chat.send(f"fail=401:1 tag={tag}")) == "operation_failed"
    chat.ask(f"tag={tag}")
    assert shown_to(model, tag, "system") == ["You are the clerk."]


def test_all_of_them_survive_a_killed_worker(cluster, model, tag):
    greeter, prompted, judge, clerk = map(cluster.conversation, ["greeter", "prompted", "judge", "clerk"])
    model.queue(f"{tag}p", chat_stream('{"sco', HOLD), chat_stream('re": 7}'))
    model.queue(f"{tag}j", calling("final_result", "a", score=11), chat_stream("Hm.", HOLD))
    model.queue(f"{tag}j", calling("final_result", "b", score=9))
    model.queue(f"{tag}c", calling("picky", "a"), chat_stream(HOLD))
    receipts = {
        greeter: greeter.send(f"tokens=4 hold=2:1 tag={tag}", initialData={"name": "Ada"}),
        prompted: prompted.send(f"tag={tag}p"),
        judge: judge.send(f"tag={tag}j"),
        clerk: clerk.send(f"tag={tag}c"),
    }
    greeter.wait_for_text("w1")
    prompted.wait_for_text("sco")
    judge.wait_for_text("Hm.")
    model.wait_until_held(f"{tag}c")
    replace_worker(cluster)
    assert [outcome(*each) for each in receipts.items()] == ["completed"] * 4
    assert (greeter.text(), sorted(shown_to(model, tag, "system"))) == (words(4), sorted(PROMPTS))
    assert (output(prompted), output(judge)) == ([{"score": 7}], [{"score": 9}])
    assert effects(cluster, clerk) == ["picky"]
    assert "Try another way." in shown_to(model, f"{tag}c")[-1]
