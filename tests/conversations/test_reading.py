"""What the shared client checks leave out about reads."""

import base64

from tests.support import Raw, query, words

PNG = base64.b64encode(b"\x89PNG not much of a picture").decode()


def test_a_page_of_history_reaches_back_to_the_unsettled_reply(module_cluster, model, tag):
    chat = module_cluster.conversation()
    chat.ask("tokens=1")
    chat.send(f"tokens=2 hold=1 tag={tag}-first")
    chat.wait_for_text()
    model.wait_until_held(f"{tag}-first")
    guest = chat.send(f"tokens=2 hold=1 tag={tag}")
    model.release(f"{tag}-first")
    next(c for c in chat.follow() if c.get("message", {}).get("submissionId") == guest["submissionId"])

    assert [message["role"] for message in chat.history(limit=1)["messages"]] == ["assistant", "user"]
    model.release(tag)
    chat.wait(guest)
    assert [message["role"] for message in chat.history(limit=1)["messages"]] == ["user"]


def test_a_cursor_is_good_for_one_incarnation_of_one_conversation(module_cluster):
    chat, other = module_cluster.conversation(), module_cluster.conversation()
    chat.ask("tokens=1"), other.ask("tokens=1")
    cursor = chat.history(limit=1)["before"]
    assert other.request("GET", params={"before": cursor}).json()["error"]["meta"] == {"cursor": cursor}
    chat.request("DELETE")
    chat.ask("tokens=1")
    assert chat.request("GET", params={"from": cursor}).status_code == 410


def test_a_long_stream_comes_in_pages_and_replays_identically(module_cluster):
    chat = module_cluster.conversation()
    chat.ask('tool=add:{"a":1,"b":1} rounds=52 tokens=1')
    first = chat.request("GET", params={"view": "updates", "offset": "-1"})
    assert first.headers["stream-next-offset"].endswith("_0000000000000099")
    assert "stream-up-to-date" not in first.headers
    assert chat.updates() == chat.updates()
    assert len(chat.tools()) == 52


def test_an_attachment_reaches_the_model_on_later_turns_and_is_stored_once(make_cluster, model, tag):
    cluster = make_cluster().start()
    chat = cluster.conversation()
    chat.ask("tokens=1", attachments=[{"type": "image", "data": PNG, "mimeType": "image/png"}])
    cluster.workers[0].terminate()
    cluster.workers[0].wait()
    cluster.worker()
    chat.ask(f"tokens=1 tag={tag}")
    assert PNG in str(model.calls(tag)["last_messages"])
    assert (
        query(cluster.database_url, f"SELECT number FROM flue_batches WHERE notes LIKE '%{PNG[:20]}%'") == []
    )


def test_input_that_the_provider_refuses_does_not_poison_later_turns(module_cluster, model, tag):
    chat = module_cluster.conversation()
    model.queue(tag, Raw.json({"error": {"message": "That image is corrupt."}}, 400))
    picture = [{"type": "image", "data": PNG, "mimeType": "image/png"}]
    failed = chat.wait(chat.send(f"tag={tag}", attachments=picture))
    assert failed["error"]["type"] == "operation_failed"
    assert "corrupt" not in str(failed)

    assert chat.ask(f"tokens=2 tag={tag}") == words(2)
    assert PNG not in str(model.calls(tag)["last_messages"])
    assert len(chat.history()["messages"]) == 3
