"""What a message does when its conversation is still answering another."""

from tests.builders.helpers import asked, outcome, replace_worker, requests_of, shown_to, tool
from tests.support import until, words


def busy(cluster, tag, agent="clerk"):
    chat = cluster.conversation(agent)
    receipt = chat.send(f"tokens=4 hold=2:1 tag={tag}")
    chat.wait_for_text("w1")
    return chat, receipt


def abort(chat, receipt):
    return chat.request("POST", f"/submissions/{receipt['submissionId']}/abort").json()["aborted"]


def answered_by(chat, *receipts):
    ids = [receipt["submissionId"] for receipt in receipts]
    return [ids.index(chat.wait(receipt)["answeredBySubmissionId"]) for receipt in receipts]


def test_reject_stores_nothing_and_one_message_can_override_it(cluster, model, tag):
    chat, first = busy(cluster, tag, "strict")
    refused = chat.post("Now?")
    assert (refused.status_code, refused.json()["error"]["type"]) == (409, "conversation_busy")
    assert chat.post("Now?", whenBusy="later").status_code == 400
    queued = chat.send("tokens=1", whenBusy="queue")
    model.release(tag)
    assert answered_by(chat, first, queued) == [0, 1]
    assert len(chat.history()["messages"]) == 4


def test_interrupt_aborts_all_before_it_and_the_model_sees_what_was_said(cluster, model, tag):
    chat, first = busy(cluster, tag)
    queued = chat.send("tokens=9", whenBusy="queue")
    assert chat.ask(f"tokens=1 tag={tag}", whenBusy="interrupt") == words(1)
    assert [outcome(chat, first), outcome(chat, queued)] == ["submission_aborted"] * 2
    assert shown_to(model, tag)[2:] == [words(2), f"tokens=1 tag={tag}"]
    until(lambda: not model.calls(tag)["open"])


def test_interrupt_withdraws_a_request_for_approval(cluster):
    chat = cluster.conversation("clerk")
    first = chat.send(tool("refund", amount=5))
    asked(chat)
    assert chat.ask("tokens=1", whenBusy="interrupt") == words(1)
    assert (outcome(chat, first), requests_of(chat)) == ("submission_aborted", [])


def test_one_submission_is_aborted_without_the_rest(cluster, tag):
    chat, first = busy(cluster, tag)
    second, third, fourth = (chat.send("tokens=1", whenBusy="queue") for _ in range(3))
    assert abort(chat, third) and abort(chat, first)
    outcomes = [outcome(chat, receipt) for receipt in (first, second, third, fourth)]
    assert outcomes == ["submission_aborted", "completed"] * 2
    assert not abort(chat, fourth)


def test_every_policy_holds_across_a_killed_worker(cluster, model, tag):
    chat, first = busy(cluster, tag)
    joined, queued = chat.send(f"tokens=1 tag={tag}"), chat.send("tokens=1", whenBusy="queue")
    other, interrupted = busy(cluster, f"{tag}b", "strict")
    cluster.workers[-1].kill()
    assert other.post("Now?").status_code == 409
    interrupting = other.send("tokens=1", whenBusy="interrupt")
    replace_worker(cluster)
    assert answered_by(chat, first, joined, queued) == [0, 0, 2]
    assert (chat.text(first), shown_to(model, tag)[-1]) == (words(4) + words(1), f"tokens=1 tag={tag}")
    assert [outcome(other, interrupted), outcome(other, interrupting)] == ["submission_aborted", "completed"]


def test_a_message_that_is_aborted_before_its_turn_is_shown_but_never_sent(cluster, model, tag):
    chat = cluster.conversation("clerk")
    first = chat.send(f"hold=1 tag={tag}")
    chat.wait_for_text()
    queued = chat.send("Never mind.", whenBusy="queue")
    chat.abort()
    assert outcome(chat, queued) == "submission_aborted"
    sent = [each for each in chat.history()["messages"] if each["role"] == "user"]
    assert [(each["submissionId"], each.get("unanswered")) for each in sent] == [
        (first["submissionId"], None),
        (queued["submissionId"], True),
    ]
    assert sent[1]["parts"][0]["text"] == "Never mind."
    assert chat.request("POST", "/fork", json={"messageId": sent[1]["id"]}).status_code == 201
    chat.ask(f"tag={tag}")
    assert "Never mind." not in shown_to(model, tag)
