"""Redo and Retry ask the model again in the same conversation, and it sees the message once."""

import json

import pytest

from flue_workers.conversation.transcript import Transcript
from tests.builders.helpers import calling, effects, outcome, replace_worker, shown_to
from tests.builders.test_forks import IMAGE, fork
from tests.support import Raw, chat_stream, http, query, words
from tests.support.replies import CUT

BAD_KEY = Raw.json({"error": {"message": "bad key"}}, 401)


def post_redo(chat, receipt, body=None):
    edit = {} if body is None else {"body": body}
    return chat.request("POST", f"/submissions/{receipt['submissionId']}/redo", json=edit)


def redo(chat, receipt, body=None):
    response = post_redo(chat, receipt, body)
    assert response.status_code == 202, response.text
    return response.json()


def retry(cluster, receipt):
    response = http.post(f"{cluster.url}/admin/submissions/{receipt['submissionId']}/retry")
    assert response.is_success, response.text
    return response.json()


def sent(chat, body, **fields):
    receipt = chat.send(body, **fields)
    chat.wait(receipt)
    return receipt


def said(chat):
    """The visible transcript, which must be the same for a client that has followed it all along."""
    messages = chat.history()["messages"]
    assert Transcript(chat.updates()).messages == messages
    shown = [message for message in messages if message["display"] == "visible"]
    return ["".join(part.get("text", "") for part in message["parts"]) for message in shown]


def test_a_regenerated_reply_takes_the_place_of_the_old_one_and_all_after_it(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.ask("tokens=1")
    model.queue(tag, chat_stream("Old."), chat_stream("Later."), chat_stream("New."))
    second, third = sent(chat, f"tag={tag}"), sent(chat, "And then?")
    again = redo(chat, second)
    assert outcome(chat, again) == "completed"

    assert said(chat) == ["tokens=1", words(1), f"tag={tag}", "New."]
    assert shown_to(model, tag) == ["You are the clerk.", "tokens=1", words(1), f"tag={tag}"]
    replaced = Transcript(chat.updates()).replaced
    assert [each["parts"][0]["text"] for each in replaced] == [f"tag={tag}", "Old.", "And then?", "Later."]
    assert {each["replacedBy"] for each in replaced} == {again["submissionId"]}
    assert redo(chat, second)["submissionId"] == again["submissionId"]
    for receipt, body in ((second, "Other words."), (third, None)):
        assert post_redo(chat, receipt, body).json()["error"]["type"] == "redo_conflict"

    replace_worker(cluster)
    chat.ask("More.")
    assert shown_to(model, tag)[3:] == [f"tag={tag}", "New.", "More."]


def test_an_edit_of_the_first_message_stops_its_reply_and_keeps_the_system_prompt(cluster, model, tag):
    chat = cluster.conversation("clerk")
    first = chat.send(f"hold=1 tag={tag}-old")
    chat.wait_for_text()
    edited = redo(chat, first, f"tag={tag}")
    assert redo(chat, first, f"tag={tag}")["submissionId"] == edited["submissionId"]
    assert (outcome(chat, first), outcome(chat, edited)) == ("submission_aborted", "completed")
    assert said(chat) == [f"tag={tag}", words(3)]
    assert shown_to(model, tag) == ["You are the clerk.", f"tag={tag}"]


def test_a_regenerated_reply_answers_the_messages_that_joined_it(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.send(f"hold=1 tag={tag}")
    chat.wait_for_text()
    joined = chat.send("And this.")
    model.release(tag)
    chat.wait(joined)
    assert chat.history()["messages"][1]["metadata"]["joined"] == {joined["submissionId"]: 1}
    chat.wait(redo(chat, joined))
    assert said(chat) == [f"hold=1 tag={tag}", "And this.", words(3)]
    assert shown_to(model, tag) == ["You are the clerk.", f"hold=1 tag={tag}", "And this."]


def test_a_fork_can_redo_a_message_that_it_copied(cluster, model, tag):
    chat = cluster.conversation("clerk")
    again = redo(chat, sent(chat, f"tag={tag}", attachments=[IMAGE]))
    chat.wait(again)
    copy, _ = fork(chat)
    assert {chunk["snapshot"]["conversationId"] for chunk in copy.updates() if "snapshot" in chunk} == {
        copy.history()["conversationId"]
    }
    assert outcome(copy, redo(copy, again)) == "completed"
    assert said(copy) == [f"tag={tag}", words(3)]
    assert json.dumps(shown_to(model, tag)).count(IMAGE["data"]) == 1


@pytest.mark.parametrize("failure", [[BAD_KEY], [chat_stream("Half ", CUT), BAD_KEY]], ids=["none", "half"])
def test_a_retried_message_and_its_file_appear_once(cluster, model, tag, failure):
    chat = cluster.conversation("clerk")
    model.queue(tag, *failure, *failure)
    receipt = chat.send(f"tag={tag}", attachments=[IMAGE])
    uid = receipt["uid"]
    for _ in range(2):
        assert outcome(chat, receipt) == "operation_failed"
        receipt = retry(cluster, receipt)
    assert outcome(chat, receipt) == "completed"
    assert said(chat) == [f"tag={tag}", words(3)]
    assert [each["role"] for each in model.calls(tag)["last_messages"]] == ["system", "user"]
    assert json.dumps(shown_to(model, tag)).count(IMAGE["data"]) == 1
    assert (
        len(query(cluster.database_url, f"SELECT id FROM flue_attachments WHERE instance_uid = '{uid}'")) == 1
    )


def test_a_retry_moves_only_the_failed_message_to_the_end(cluster, model, tag):
    chat, body = cluster.conversation("clerk"), f"tag={tag}"
    model.queue(tag, chat_stream("One."), BAD_KEY, chat_stream("Two."), chat_stream("Three."))
    _, failed, _ = sent(chat, body), sent(chat, body), sent(chat, "Hello?")
    chat.wait(retry(cluster, failed))
    assert said(chat) == [body, "One.", "Hello?", "Two.", body, "Three."]
    assert shown_to(model, tag)[1:] == said(chat)[:-1]


def test_a_retry_finishes_a_reply_whose_tools_have_run(cluster, model, tag):
    chat = cluster.conversation("clerk")
    model.queue(tag, calling("note", "a", text="paid"), BAD_KEY, BAD_KEY, chat_stream("Done."))
    receipt = sent(chat, f"tag={tag}")
    for _ in range(2):
        chat.wait(receipt := retry(cluster, receipt))
    assert said(chat) == [f"tag={tag}", "", "Done."]
    *history, nudge = shown_to(model, tag)
    assert history == ["You are the clerk.", f"tag={tag}", None, "paid"]
    assert "Finish that reply" in nudge
    assert effects(cluster, chat) == ["paid"]


def test_a_retried_message_stays_out_of_its_old_place_when_a_later_one_is_edited(cluster, model, tag):
    chat = cluster.conversation("clerk")
    model.queue(tag, chat_stream("Half ", CUT), BAD_KEY)
    failed, second, third = (sent(chat, body) for body in (f"tag={tag}", "Second.", "Third."))
    chat.wait(retry(cluster, failed))
    chat.wait(redo(chat, third, f"Third, tag={tag}"))
    assert shown_to(model, tag)[1:] == said(chat)[:-1] == ["Second.", words(3), f"Third, tag={tag}"]
    chat.wait(redo(chat, second, f"Second, tag={tag}"))
    assert shown_to(model, tag)[1:] == said(chat)[:-1] == [f"Second, tag={tag}"]


def test_failures_with_the_same_words_are_each_taken_back_by_their_retry(cluster, model, tag):
    chat, body = cluster.conversation("clerk"), f"tag={tag}"
    model.queue(tag, *[chat_stream("Half ", CUT), BAD_KEY] * 2, chat_stream("One."), chat_stream("Two."))
    for failed in [sent(chat, body), sent(chat, body)]:
        chat.wait(retry(cluster, failed))
    assert shown_to(model, tag)[1:] == said(chat)[:-1] == [body, "One.", body]
