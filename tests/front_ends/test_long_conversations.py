"""No protocol pays for the whole of a long conversation where it needs only the end."""

import pytest
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, ModelResponse, TextPart

from tests.front_ends.mcp_tasks import Tasks, task, task_in
from tests.support import query, until, words


@pytest.fixture
def chat(cluster, tag):
    """Its first turns are unreadable, so a reader that goes back to them fails."""
    chat = cluster.conversation("clerk", tag)
    turn = [ModelRequest.user_text_prompt("Hello"), ModelResponse([TextPart("Hi")])]
    messages = ModelMessagesTypeAdapter.dump_python(turn * 60, mode="json")
    assert chat.request("PUT", "/history", json={"messages": messages}).is_success
    query(cluster.database_url, f"UPDATE flue_batches SET chunks = '[' WHERE number < 3 AND {of(tag)}")
    return chat


def of(name):
    return f"instance_uid IN (SELECT uid FROM flue_instances WHERE path = '/agents/clerk/{name}')"


def test_a_repeated_run_reads_only_the_latest_turns(cluster, chat):
    sent = {"body": "Again", "idempotencyKey": "once"}
    first, repeat = (chat.via(api).request("POST", "/run", json=sent).json() for api in cluster.apis[:2])
    assert first == repeat
    assert repeat["text"] == words(3)


def test_a_repeated_response_reads_only_its_own_turn(client, chat, tag):
    call = {"model": "clerk", "input": "Again", "conversation": tag}
    first, repeat = (client.responses.create(**call, extra_headers={"Idempotency-Key": tag}) for _ in "12")
    assert (repeat.id, repeat.output_text, repeat.usage) == (first.id, words(3), first.usage)


async def test_polling_a_call_that_has_not_begun_reads_only_the_latest_turns(connect, chat, model, tag):
    chat.send(f"hold=1 tag={tag}")
    until(lambda: model.requests(tag))
    async with connect(extensions=[Tasks()]) as client:
        queued = await client.call_tool("clerk", {"message": "Next", "conversation": tag})
        task_id = queued.structured_content["taskId"]
        assert (await task(client, "get", task_id))["status"] == "working"
        model.release(tag)
        assert not (await task_in("completed", client, task_id))["result"].get("isError")


def test_a_stateless_call_stores_no_snapshot_of_the_history_that_it_brought(cluster, client, tag):
    earlier = [{"role": "user", "content": f"{tag} " * 20_000}, {"role": "assistant", "content": "Hi"}]
    first = client.responses.create(model="clerk", input=[*earlier, {"role": "user", "content": "One"}])
    client.responses.create(model="clerk", input="Two", previous_response_id=first.id)
    stored = f"SELECT notes LIKE '%Two%' FROM flue_snapshots WHERE notes LIKE '%{tag}%'"
    assert until(lambda: query(cluster.database_url, stored))[0][0]
