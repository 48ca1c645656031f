"""Both clients against a running server."""

import asyncio
import inspect
import pickle

import pytest

from flue_workers.client import (
    ApiError,
    ApprovalNeeded,
    AsyncClient,
    AsyncConversation,
    Attachment,
    Client,
    Conversation,
    NotCompleted,
    chunks,
)
from tests.support import Proxy, chat_stream, until, words

APP = "tests.support.refunds:app"
TOKEN = "operator-secret"
REFUND = 'tool=refund:{"amount":7} tokens=1'


@pytest.fixture
def client(module_cluster):
    with Client(module_cluster.url, token=TOKEN) as client:
        yield client


@pytest.fixture
def clerk(client, tag):
    return client.conversation("clerk", f"{tag} é/?")


def text_of(stream):
    return "".join(chunk.delta for chunk in stream if isinstance(chunk, chunks.Delta))


def test_the_two_clients_offer_the_same_methods():
    def methods(kind):
        public = {name: method for name, method in vars(kind).items() if not name.startswith("_")}
        return {name: list(inspect.signature(method).parameters) for name, method in public.items()}

    assert methods(Conversation) == methods(AsyncConversation)


async def test_the_async_client_asks_and_streams(module_cluster, tag):
    async with AsyncClient(module_cluster.url, token=TOKEN) as client:
        asking = [client.conversation("clerk", f"{tag}-{n}").ask(f"tokens={n}") for n in (1, 2, 3)]
        assert [reply.text for reply in await asyncio.gather(*asking)] == [words(1), words(2), words(3)]
        clerk = client.at(f"{module_cluster.url}/agents/clerk/{tag}")
        assert text_of([chunk async for chunk in clerk.stream(await clerk.send("tokens=5"))]) == words(5)


def test_structured_output(client, tag):
    assert client.conversation("judge", tag).ask('tool=final_result:{"score":9}').output == {"score": 9}


def test_a_failure_is_raised_by_ask_and_returned_by_wait(clerk):
    with pytest.raises(NotCompleted) as raised:
        clerk.ask("fail=400")
    assert clerk.wait(raised.value.reply.settlement.submission_id).settlement.outcome == "failed"
    with pytest.raises(ApiError, match="404"):
        clerk.wait("sub_unknown")


def test_a_stream_resumes_after_any_chunk(clerk):
    receipt = clerk.send('tool=add:{"a":2,"b":3} tokens=3')
    everything = list(clerk.stream(receipt))
    assert [chunk.output for chunk in everything if isinstance(chunk, chunks.ToolOutput)] == [5]
    positions = [chunk.position for chunk in everything]
    for at, chunk in enumerate(everything[:-1]):
        assert [later.position for later in clerk.stream(chunk.cursor, until=receipt)] == positions[at + 1 :]


def test_a_stream_outlasts_a_dropped_connection(module_cluster, model, tag):
    with Proxy(module_cluster.url) as proxy, Client(proxy.url, token=TOKEN) as client:
        clerk, text = client.conversation("clerk", tag), ""
        for chunk in clerk.stream(clerk.send(f"tokens=6 hold=3 tag={tag}")):
            text += text_of([chunk])
            if text == words(3):
                proxy.drop_connections()
                model.release(tag)
    assert text == words(6)


def test_an_old_reply_is_found_behind_newer_ones(clerk, monkeypatch):
    monkeypatch.setattr("flue_workers.client.conversation.PAGE_SIZE", 1)
    first = clerk.ask("tokens=1")
    clerk.ask("tokens=2")
    assert clerk.wait(first.settlement.submission_id).text == words(1)


def test_abort_one_then_all(clerk, model, tag):
    running = clerk.send(f"hold=1 tag={tag}")
    model.wait_until_held(tag)
    queued = clerk.send("tokens=1", when_busy="queue")
    with pytest.raises(TimeoutError):
        clerk.wait(running, timeout=0.05)
    assert clerk.abort(queued)
    assert clerk.submission(running).status == "running"
    assert clerk.abort()
    assert [clerk.wait(each).settlement.outcome for each in (running, queued)] == ["aborted", "aborted"]
    assert not clerk.abort()


def test_attachments_and_signals(clerk, model, tag, tmp_path):
    (tmp_path / "dot.png").write_bytes(b"\x89PNG dot")
    clerk.ask("tokens=1", attachments=[Attachment.from_file(tmp_path / "dot.png")])
    file = clerk.history().messages[0].parts[1]
    assert (file.filename, clerk.attachment(file.id)) == ("dot.png", b"\x89PNG dot")

    clerk.wait(clerk.signal("shipped", f"tag={tag}", attributes={"order": "17"}, tag_name="event"))
    assert '<event type="shipped" order="17">' in model.calls(tag)["last_messages"][-1]["content"]


def test_approve_with_other_input_then_deny(clerk):
    def tool_part(receipt):
        return next(part for part in clerk.wait(receipt).message.parts if part.tool_name)

    receipt = clerk.send(REFUND)
    (request,) = until(clerk.approvals)
    assert (request.tool_name, request.input, request.kind) == ("refund", {"amount": 7}, "approval")
    clerk.approve(request, input={"amount": 5})
    assert tool_part(receipt).output == "refunded 5"

    receipt = clerk.send(REFUND)
    clerk.deny(until(clerk.approvals)[0], "Too much.")
    assert "Too much." in tool_part(receipt).model_dump_json()


def test_fork_child_and_delete(clerk, tag):
    first = clerk.ask("tokens=1")
    clerk.ask("tokens=2")
    fork = clerk.fork(f"{tag}-branch", first.message.id)
    assert fork.conversation.wait(fork.submission_id).text == words(1)
    assert [message.text for message in fork.conversation.history().messages] == ["tokens=1", words(1)]
    assert clerk.child("helper", "one").ask("tokens=2").text == words(2)
    clerk.delete()
    with pytest.raises(ApiError, match="stream_not_found"):
        clerk.history()


def test_ask_raises_as_soon_as_a_person_is_needed(clerk):
    with pytest.raises(ApprovalNeeded, match="refund") as first:
        clerk.ask(REFUND)
    with pytest.raises(ApprovalNeeded) as behind:
        clerk.ask("tokens=2", when_busy="queue")
    assert pickle.loads(pickle.dumps(behind.value)).approvals == first.value.approvals
    clerk.approve(*first.value.approvals, input={"amount": 3})
    assert clerk.wait(behind.value.submission_id).text == words(2)
    (record,) = clerk.answered_approvals()
    assert (record.by, record.input, record.original_input) == ("operator", {"amount": 3}, {"amount": 7})
    assert clerk.ask("tokens=1").text == words(1)


def test_a_back_end_acts_for_its_users(module_cluster, client, tag):
    subject = f"zoë/{tag}"
    zoe, bob = client.as_user(subject), client.as_user("bob")
    for name in ("a", "b"):
        zoe.conversation("clerk", tag + name).ask("tokens=1", context={"page": name})
    zoe.conversation("clerk", tag + "a").rename("First")
    newest = zoe.conversations(limit=1)
    (older,) = zoe.conversations(cursor=newest.next).conversations
    assert (newest.conversations[0].name, older.title, older.status) == (tag + "b", "First", "idle")
    with pytest.raises(ApiError, match="403"):
        bob.at(older.path).history()
    with pytest.raises(ValueError, match="subject"):
        client.as_user(None)

    with Client(module_cluster.url, token=zoe.at(older.path).browser_token().token) as page:
        assert len(page.at(older.path).history().messages) == 2
        assert client.erase_user(subject) == 2
        with pytest.raises(ApiError, match="401"):
            page.at(older.path).history()


def test_a_reply_says_why_it_waits_and_why_it_ended(clerk, model, tag):
    receipt = clerk.send(f"tokens=1 fail=529:1 tag={tag}")
    parts = [chunk for chunk in clerk.stream(receipt) if isinstance(chunk, chunks.DataPart)]
    waiting, over = (chunk.delay for chunk in parts if chunk.name == "delay")
    assert (waiting.reason, waiting.tries, over) == ("unavailable", 1, None)
    assert (clerk.wait(receipt).message.delay, clerk.wait(receipt).finish_reason) == (None, None)

    model.queue(tag, chat_stream("The answer is", finish="length"))
    assert clerk.ask(f"tag={tag}").finish_reason == "length"
