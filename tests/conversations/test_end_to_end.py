"""The main job, over real processes, on each database."""

import pytest
import redis

from flue_workers.client import Client
from tests.support import query, until, words


@pytest.fixture
def cluster(make_cluster, database_url):
    return make_cluster(database_url=database_url, env={"FLUE_LEASE": "2"}).start()


def test_one_prompt_settles_completed(cluster):
    chat = cluster.conversation()
    receipt = chat.send('tool=add:{"a":2,"b":3} tokens=4')

    assert chat.wait(receipt)["outcome"] == "completed"
    assert chat.text() == words(4)
    assert [(tool["toolName"], tool["output"]) for tool in chat.tools()] == [("add", 5)]
    report = chat.submission(receipt)
    assert (report["status"], report["outcome"]) == ("settled", "completed")
    assert [(each["number"], each["reason"]) for each in report["attempts"]] == [(1, "completed")]


def test_a_prompt_sent_mid_reply_joins_at_the_turn_boundary(cluster, model, tag):
    chat = cluster.conversation()
    host = chat.send(f"tokens=4 hold=2:1 tag={tag}")
    chat.wait_for_text("w1")
    guest = chat.send("tokens=2")
    assert chat.submission(guest)["status"] == "queued"
    model.release(tag)

    settlements = [chat.wait(host), chat.wait(guest)]
    assert [each["outcome"] for each in settlements] == ["completed", "completed"]
    assert {each["answeredBySubmissionId"] for each in settlements} == {host["submissionId"]}
    assert [part["text"] for part in chat.parts("text")] == [words(4), words(2)]
    assert [message["role"] for message in chat.history()["messages"]] == ["user", "assistant", "user"]


def test_abort_mid_reply_settles_aborted(cluster, model, tag):
    chat = cluster.conversation()
    receipt = chat.send(f"tokens=9 hold=3 tag={tag}")
    chat.wait_for_text("w2")
    behind = chat.send("never seen")

    assert chat.abort()
    assert chat.wait(receipt)["error"]["type"] == "submission_aborted"
    assert "answeredBySubmissionId" not in chat.wait(behind)
    assert chat.parts("text") == [{"type": "text", "text": words(3), "state": "done"}]
    until(lambda: model.calls(tag)["open"] == 0, "the model request to close")

    assert chat.ask(f"tokens=2 tag={tag}") == words(2)
    assert [(m["role"], m["content"]) for m in model.calls(tag)["last_messages"][2:]] == [
        ("assistant", words(3)),
        ("user", f"tokens=2 tag={tag}"),
    ]


def test_a_reply_continues_after_its_worker_is_killed(cluster, model, tag):
    chat = cluster.conversation()
    receipt = chat.send(f"tokens=8 hold=3:1 tag={tag}")
    chat.wait_for_text("w2")
    cluster.workers[0].kill()
    cluster.worker()

    assert chat.wait(receipt)["outcome"] == "completed"
    assert [(part["text"], part["state"]) for part in chat.parts("text")] == [
        (words(3), "done"),
        (words(8).removeprefix(words(3)), "done"),
    ]
    assert [message["display"] for message in chat.history()["messages"]] == ["visible"] * 2 + ["hidden"] * 2
    assert model.calls(tag)["words_sent"] == 8
    with Client(cluster.url) as client:
        assert client.at(chat.url).history().messages[1].text == words(8)
    attempts = chat.submission(receipt)["attempts"]
    assert [(each["number"], each["reason"]) for each in attempts] == [(1, "worker_lost"), (2, "completed")]
    assert attempts[0]["worker"] != attempts[1]["worker"]

    assert query(cluster.database_url, "SELECT id FROM flue_submissions WHERE worker_id IS NOT NULL") == []
    with redis.Redis.from_url(cluster.redis_url) as client:
        until(lambda: not client.keys("flue:claim:*") + client.keys("flue:flue.worker.*"), "no lock or task")
