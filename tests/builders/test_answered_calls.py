"""The transcript and the model show what a person's answer made of a call."""

from datetime import datetime

from tests.builders.helpers import answer, asked, calling, effects, outcome, replace_worker, shown_to, tool
from tests.support import query, until, words


def test_an_edited_call_shows_the_input_that_ran(cluster, model, tag):
    chat = cluster.conversation("clerk")
    receipt = chat.send(f"{tool('refund', amount=500)} tag={tag}")
    answer(chat, asked(chat)[0], input={"amount": 70})
    assert outcome(chat, receipt) == "completed"
    (part,) = chat.tools()
    assert (part["input"], part["originalInput"], part["edited"]) == ({"amount": 70}, {"amount": 500}, True)
    *_, result, notice = shown_to(model, tag)
    assert result == "refund 70" and "A person edited" in notice and '{"amount":70}' in notice
    chat.ask(f"tag={tag}")
    assert shown_to(model, tag).count(notice) == 1


def test_the_model_hears_of_an_edit_to_a_call_that_was_then_cut_off(cluster, model, tag):
    chat = cluster.conversation("clerk")
    receipt = chat.send(f"{tool('refund', amount=500)} tag={tag}")
    answer(chat, asked(chat)[0], input={"amount": 70, "hang": True})
    until(lambda: effects(cluster, chat), "the refund")
    replace_worker(cluster)
    assert outcome(chat, receipt) == "completed"
    *_, result, notice = shown_to(model, tag)
    assert "interrupted" in result and '"amount":70' in notice


def test_an_approval_that_repeats_the_input_is_no_edit(cluster, model, tag):
    chat = cluster.conversation("clerk")
    receipt = chat.send(f"{tool('refund', amount=5)} tag={tag}")
    answer(chat, asked(chat)[0], input={"amount": 5})
    chat.wait(receipt)
    assert "edited" not in chat.tools()[0]
    assert shown_to(model, tag)[-1] == "refund 5"


def test_denied_and_expired_calls_read_as_such(cluster, model, tag):
    chat = cluster.conversation("hasty")
    receipt = chat.send(f"{tool('refund', amount=1)} {tool('refund', amount=2)} tag={tag}")
    answer(chat, asked(chat, 2)[0], approved=False, reason="Too late.")
    is_open = f"submission_id = '{receipt['submissionId']}' AND answer IS NULL"
    query(
        cluster.database_url,
        f"UPDATE flue_waits SET expires_at = 1, due_at = 1 WHERE {is_open}",
    )
    assert outcome(chat, receipt) == "completed"
    assert [(part["denied"], part.get("expired")) for part in chat.tools()] == [(True, None), (True, True)]
    denied, expired = shown_to(model, tag, "tool")
    assert "denied. Too late." in denied and "expired" in expired


def test_a_request_has_its_tools_metadata_and_its_own_expiry(cluster):
    chat = cluster.conversation("clerk")
    chat.send(tool("restart", host="db"))
    (request,) = asked(chat)
    assert request["metadata"] == {"risk": "high", "team": "ops"}
    open_for = datetime.fromisoformat(request["expiresAt"]) - datetime.fromisoformat(request["askedAt"])
    assert round(open_for.total_seconds()) == 3600
    assert answer(chat, request, input={"host": []}).status_code == 400


def test_a_run_counts_on_after_an_approval(cluster, model, tag):
    calls = [("note", {"text": "a"}), ("counts", {"fail": True}), ("refund", {"amount": 1}), ("counts", {})]
    model.queue(tag, *(calling(name, f"call{at}", **arguments) for at, (name, arguments) in enumerate(calls)))
    chat = cluster.conversation("clerk")
    receipt = chat.send(f"tag={tag}")
    answer(chat, asked(chat)[0])
    assert outcome(chat, receipt) == "completed"
    assert [line for line in effects(cluster, chat) if line.startswith("step")] == [
        "step 2, 2 requests, 1 calls, retry 0",
        "step 4, 4 requests, 2 calls, retry 1",
    ]
    usage = chat.submission(receipt)["usage"]
    assert (usage["requests"], usage["inputTokens"]) == (5, 50)


def test_an_agents_own_handler_is_not_given_its_delegations(cluster):
    chat = cluster.conversation("handling")
    chat.ask(tool("delegate", agent="clerk", task="Speak."))
    assert chat.tools()[0]["output"] == words(3)
