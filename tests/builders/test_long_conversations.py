"""A conversation that outgrows its model's context keeps working by default."""

from tests.builders.helpers import calling, gpt_4o, outcome, replace_worker, shown_to, tool
from tests.support import HOLD, Raw, chat_stream, query, until, words

FILLER = "Tell me more. " * 300
OVERFLOW = Raw.json(
    {
        "error": {
            "message": "This model's maximum context length is 2000 tokens.",
            "type": "invalid_request_error",
            "code": "context_length_exceeded",
        }
    },
    400,
)


def summary(text):
    return gpt_4o(text)


def test_a_known_window_is_compacted_before_it_overflows(cluster, model, tag):
    chat = cluster.conversation("small")
    chat.ask(f"First. {FILLER}")
    chat.ask(f"tag={tag} {FILLER * 2}")
    assert "First." not in str(shown_to(model, tag))
    assert chat.history()["messages"][0]["parts"][0]["text"] == f"First. {FILLER}"


def test_an_overflow_is_summarised_once_and_the_summary_outlives_its_worker(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.ask(f"My name is Ada. tag={tag}")
    model.queue(tag, OVERFLOW, summary("The user is Ada."), chat_stream("Hello ", HOLD), chat_stream("Ada."))
    receipt = chat.send(f"Who am I? tag={tag}")
    chat.wait_for_text("Hello", receipt)
    replace_worker(cluster)
    assert (outcome(chat, receipt), chat.text()) == ("completed", "Hello Ada.")
    assert chat.submission(receipt)["usage"]["inputTokens"] > 1000
    chat.ask(f"tag={tag}")
    shown = str(shown_to(model, tag))
    assert ("The user is Ada." in shown, "My name is Ada." in shown, "You are the clerk." in shown) == (
        True,
        False,
        True,
    )
    visible = [message for message in chat.history()["messages"] if message["display"] == "visible"]
    assert (model.calls(tag)["requests"], len(visible)) == (6, 6)


def test_another_worker_starts_from_the_snapshot_of_a_compaction(cluster, model, tag):
    chat = cluster.conversation("clerk")
    uid = (receipt := chat.send(f"My name is Ada. tag={tag} {FILLER * 10}"))["uid"]
    chat.wait(receipt)
    model.queue(tag, OVERFLOW, summary(f"tag={tag}"), summary("The user is Ada."), chat_stream("Hello."))
    chat.ask(f"Who am I? tag={tag}")
    compacted = f"instance_uid = '{uid}' AND notes NOT LIKE '%My name is Ada%'"
    until(lambda: query(cluster.database_url, f"SELECT 1 FROM flue_snapshots WHERE {compacted}"))
    query(cluster.database_url, f"UPDATE flue_batches SET notes = '[{{}}]' WHERE instance_uid = '{uid}'")
    replace_worker(cluster)
    chat.ask(f"tag={tag}")
    system, notes, *rest = shown_to(model, tag)
    assert (system, "The user is Ada." in str(notes), rest[-2:]) == (
        "You are the clerk.",
        True,
        ["Hello.", f"tag={tag}"],
    )


def test_a_tools_result_stays_with_its_call(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.ask(f"tag={tag}")
    # The tag is in the summary, since the message that held it is gone.
    model.queue(tag, calling("note", "a", text="kept"), OVERFLOW, summary(f"tag={tag}"), chat_stream("Done."))
    assert chat.ask(f"tag={tag}") == "Done."
    call, result = model.calls(tag)["last_messages"][-2:]
    assert (call["tool_calls"][0]["id"], result["content"]) == (result["tool_call_id"], "kept")


def test_a_message_that_can_never_fit_fails_alone(cluster, model, tag):
    chat = cluster.conversation("clerk")
    model.queue(tag, OVERFLOW, OVERFLOW, OVERFLOW)
    assert outcome(chat, chat.send(f"tag={tag} {FILLER}")) == "operation_failed"
    assert chat.ask(f"tag={tag}b") == words(3)
    assert shown_to(model, f"{tag}b") == ["You are the clerk.", f"tag={tag}b"]


def test_a_turn_stores_its_own_messages_and_not_the_whole_history_again(cluster):
    chat = cluster.conversation("greeter")
    receipt = chat.send("Remember the aardvark.", initialData={"name": "Ada"})
    chat.wait(receipt)

    def copies():
        held = f"instance_uid = '{receipt['uid']}' AND notes LIKE '%aardvark%'"
        return len(query(cluster.database_url, f"SELECT number FROM flue_batches WHERE {held}"))

    at_first = copies()
    for _ in range(3):
        chat.ask(tool("whoami"))
    assert copies() == at_first > 0
