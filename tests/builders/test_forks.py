"""Forking, for edit and regenerate."""

import base64

from tests.builders.helpers import (
    answer,
    asked,
    effects,
    outcome,
    replace_worker,
    requests_of,
    shown_to,
    tool,
)
from tests.support import Conversation, words

IMAGE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"pixels").decode()}


def fork(chat, **body):
    response = chat.request("POST", "/fork", json=body)
    assert response.status_code == 201, response.text
    return Conversation(response.json()["streamUrl"]), response.json().get("submissionId")


def ids(chat):
    return [message["id"] for message in chat.history()["messages"]]


def test_a_fork_at_an_input_keeps_what_came_before_and_leaves_the_source_alone(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.ask(tool("note", text="once"))
    chat.ask("Second.")
    before = chat.history()
    edited, submission = fork(chat, messageId=ids(chat)[2])
    assert (submission, edited.history()["messages"]) == (None, before["messages"][:2])
    edited.ask(f"tag={tag}")
    assert shown_to(model, tag)[-3:] == ["once", words(3), f"tag={tag}"]
    assert (chat.history(), effects(cluster, edited)) == (before, [])
    assert edited.request("GET", "/usage").json()["requests"] == 1


def test_a_fork_at_a_reply_answers_all_of_its_inputs_again(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.send(f"hold=1 tag={tag}", attachments=[IMAGE])
    chat.wait_for_text()
    joined = chat.send("And this.")
    model.release(tag)
    chat.wait(joined)
    _, reply, second_input = ids(chat)
    again, submission = fork(chat, messageId=reply)
    assert (outcome(again, submission), again.text()) == ("completed", words(3))
    assert IMAGE["data"] in str(shown_to(model, tag)) and "And this." in str(shown_to(model, tag))
    assert shown_to(model, tag, "system") == ["You are the clerk."]
    midway, _ = fork(chat, messageId=second_input)
    assert [each["outcome"] for each in midway.history()["settlements"]] == ["aborted"]
    assert midway.ask("tokens=2") == words(2)


def test_a_fork_outlives_its_source_and_its_worker(cluster, model, tag):
    chat = cluster.conversation("greeter")
    chat.ask("Look.", attachments=[IMAGE], initialData={"name": "Ada"})
    copy, _ = fork(chat, name=f"a/b {tag}")
    chat.request("DELETE")
    receipt = copy.send(f"tokens=4 hold=2:1 tag={tag}")
    copy.wait_for_text("w1", receipt)
    replace_worker(cluster)
    assert (outcome(copy, receipt), copy.text()) == ("completed", words(4))
    assert IMAGE["data"] in str(shown_to(model, tag)) and "Greet Ada." in str(shown_to(model, tag))


def test_a_fork_leaves_out_a_reply_that_is_waiting(cluster):
    chat = cluster.conversation("clerk")
    chat.ask()
    receipt = chat.send(tool("refund", amount=5))
    (request,) = asked(chat)
    copy, _ = fork(chat)
    assert (ids(copy), requests_of(copy), answer(copy, request).status_code) == (ids(chat)[:2], [], 404)
    assert (copy.ask("tokens=1"), chat.submission(receipt)["status"]) == (words(1), "waiting")


def test_a_bad_fork_creates_nothing(cluster, tag):
    chat, target = cluster.conversation("clerk", f"source-{tag}"), cluster.conversation("clerk", tag)
    assert chat.request("POST", "/fork", json={"name": tag}).status_code == 404
    chat.ask()
    assert chat.request("POST", "/fork", json={"name": tag, "messageId": "none"}).status_code == 404
    assert chat.request("POST", "/fork", json={"name": tag, "message": ids(chat)[0]}).status_code == 400
    assert chat.request("POST", "/fork", json={"name": f"source-{tag}"}).status_code == 409
    assert chat.request("POST", "/fork", json={"name": " "}).status_code == 400
    assert target.request("GET").status_code == 404
