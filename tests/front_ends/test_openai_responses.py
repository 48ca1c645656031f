"""The Responses API, through OpenAI's own clients and two replicas."""

import json

import openai
import pytest
from openai.types.responses import Response
from pydantic import BaseModel

from tests.front_ends.scripts import CITY, PIXEL, REFUND, WEATHER, calling, said_by, submissions_with
from tests.support import HOLD, chat_stream, until, words

TOOLS = [{"type": "function", "name": "weather", "parameters": CITY, "strict": False}]


class Score(BaseModel):
    score: int


def whole(client, input, model="clerk", **fields):
    response = client.responses.create(model=model, input=input, **fields)
    # The SDK builds its objects without checking them.
    return Response.model_validate(response.to_dict())


def streamed(client, input, model="clerk", **fields):
    with client.responses.stream(model=model, input=input, **fields) as stream:
        events = list(stream)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert deltas(events) == events[-1].response.output_text
    return events[-1].response


def deltas(events):
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


def output(call, text):
    return {"type": "function_call_output", "call_id": call.call_id, "output": text}


def user_turns(model, tag):
    return [text.split()[0] for text in json.loads(said_by("user", model.requests(tag)[-1]))]


either_way = pytest.mark.parametrize("respond", [whole, streamed])


@either_way
def test_a_response_has_only_the_text_and_is_retrieved_as_it_was_given(client, respond, model, tag):
    model.queue(tag, calling("add", {"a": 1, "b": 2}, "Adding."), chat_stream("It is ", "3."))
    content = [{"type": "input_text", "text": f"tag={tag}"}, {"type": "input_image", "image_url": PIXEL}]
    response = respond(
        client, [{"role": "user", "content": content}], instructions="Obey.", metadata={"a": "b"}
    )
    assert ([item.type for item in response.output], response.output_text) == (
        ["message"],
        "Adding.\n\nIt is 3.",
    )
    assert (response.status, response.metadata, response.usage.output_tokens) == ("completed", {"a": "b"}, 4)
    assert all(each in said_by("user", model.requests(tag)[0]) for each in ("Obey.", PIXEL))
    again = client.responses.retrieve(response.id)
    for field in ("created_at", "completed_at", "instructions", "usage", "output_text"):
        assert getattr(again, field) == getattr(response, field)


def test_a_previous_response_is_continued_and_an_older_one_branches(client, model, tag):
    first = whole(client, f"one tag={tag}")
    second = whole(client, f"two tag={tag}", previous_response_id=first.id)
    assert (second.previous_response_id, user_turns(model, tag)) == (first.id, ["one", "two"])
    once = {"previous_response_id": first.id, "extra_headers": {"Idempotency-Key": tag}}
    other = whole(client, f"other tag={tag}", **once)
    assert (whole(client, f"other tag={tag}", **once).id, user_turns(model, tag)) == (
        other.id,
        ["one", "other"],
    )
    whole(client, f"three tag={tag}", previous_response_id=second.id)
    assert user_turns(model, tag) == ["one", "two", "three"]
    whole(client, f"last tag={tag}", previous_response_id=other.id)
    assert user_turns(model, tag) == ["one", "other", "last"]


def test_a_response_that_was_replaced_cannot_be_continued(client, cluster):
    name = client.conversations.create().id
    first, chat = whole(client, "one", conversation=name), cluster.conversation("clerk", name)
    replaced = chat.history()["settlements"][0]["submissionId"]
    chat.wait(chat.request("POST", f"/submissions/{replaced}/redo").json())
    with pytest.raises(openai.ConflictError, match="has been replaced"):
        whole(client, "two", previous_response_id=first.id)


def test_a_conversation_is_an_instance_that_takes_one_response_at_a_time(client, cluster, model, tag):
    name = client.conversations.create().id
    cluster.conversation("clerk", name).ask("native")
    held = whole(client, f"second hold=1 tag={tag}", conversation=name, background=True)
    with pytest.raises(openai.ConflictError, match="still working"):
        whole(client, "Too soon", conversation={"id": name})
    model.release(tag)
    until(lambda: client.responses.retrieve(held.id).status == "completed")
    assert (held.conversation.id, user_turns(model, tag)) == (name, ["native", "second"])
    assert len(cluster.conversation("clerk", name).history()["messages"]) == 4


@either_way
@pytest.mark.parametrize("stored", [True, False])
def test_a_clients_tools_and_approvals_span_responses_of_one_reply(
    client, cluster, respond, stored, model, tag
):
    model.queue(tag, calling("weather", {"city": "Oslo"}, "Checking."), calling("refund", {"amount": 5}))
    items, responses = [{"role": "user", "content": f"tag={tag}"}], []

    def go_on(*new):
        items.extend(new)
        if stored and responses:
            responses.append(respond(client, list(new), previous_response_id=responses[-1].id, tools=TOOLS))
        else:
            responses.append(respond(client, items, store=stored, tools=TOOLS))
        items.extend(responses[-1].output)
        return responses[-1].output

    message, call = go_on()
    assert (message.content[0].text, call.type, call.arguments) == (
        "Checking.",
        "function_call",
        '{"city":"Oslo"}',
    )
    (asked,) = go_on(output(call, "Snow"))
    assert (asked.type, asked.name, asked.arguments) == ("mcp_approval_request", "refund", '{"amount":5}')
    go_on({"type": "mcp_approval_response", "approval_request_id": asked.id, "approve": True})
    assert responses[-1].output_text == words(3)
    assert [each.usage.output_tokens for each in responses] == [2, 1, 3]
    assert json.loads(said_by("tool", model.requests(tag)[-1])) == ["Snow", "refunded 5"]
    assert submissions_with(cluster, tag) == stored
    if stored:
        assert client.responses.retrieve(responses[0].id).output[1].call_id == call.call_id


def test_open_calls_must_be_answered_and_a_message_may_come_with_the_answers(client, model, tag):
    first = whole(client, f"{WEATHER} tag={tag}", tools=TOOLS)
    (call,) = first.output
    after = {"previous_response_id": first.id, "tools": TOOLS}
    for bad in ("Never mind", [], [output(call, "x") | {"call_id": call.call_id + "1"}]):
        with pytest.raises(openai.BadRequestError, match=call.call_id):
            whole(client, bad, **after)
    for _ in ("sent", "repeated"):
        second = whole(
            client, [output(call, "Snow"), {"role": "user", "content": f"tokens=2 tag={tag}"}], **after
        )
        assert (second.output_text, len(model.requests(tag))) == (words(2), 2)


def test_a_reply_that_somebody_else_approves_is_followed_with_no_input(client, conversation):
    first = whole(client, REFUND, conversation=conversation.url.rpartition("/")[2])
    call_id = conversation.wait_for_tool("refund")["toolCallId"]
    conversation.request("POST", f"/approvals/{call_id}", json={"approved": True})
    assert whole(client, [], previous_response_id=first.id).output_text == words(3)


def test_structured_output_is_parsed(client, model, tag):
    model.queue(tag, calling("final_result", {"score": 5}, "Let me see."))
    with client.responses.stream(model="plain", input=f"tag={tag}", text_format=Score) as stream:
        assert stream.get_final_response().output_parsed == Score(score=5)


def test_text_that_a_validator_takes_back_is_not_in_the_response(client, model, tag):
    model.queue(tag, chat_stream("A draft."), chat_stream("Final."))
    assert whole(client, f"tag={tag}").output_text == "Final."


def test_how_a_response_ended_is_its_status(client, model, tag):
    model.queue(tag, chat_stream("The answer is", finish="length"), chat_stream("So far", HOLD))
    cut = streamed(client, f"tag={tag}")
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")

    held = whole(client, f"tag={tag}", background=True)
    until(lambda: client.responses.retrieve(held.id).output_text == "So far")
    assert (held.status, client.responses.retrieve(held.id).status) == ("queued", "in_progress")
    for _ in ("cancelled", "again"):
        cancelled = client.responses.cancel(held.id)
        assert (cancelled.status, cancelled.output_text) == ("cancelled", "So far")

    failed = streamed(client, "fail=400")
    assert (failed.status, failed.error.message.startswith("The reply failed")) == ("failed", True)
    with pytest.raises(openai.InternalServerError):
        whole(client, "fail=400")


def test_a_stream_resumes_on_another_replica_and_through_a_workers_death(client, tag, replace_worker):
    seen = []
    with client.responses.create(
        model="clerk", input=f"tokens=6 pace_ms=40 hold=3:1 tag={tag}", stream=True
    ) as first:
        while deltas(seen) != words(3):
            seen.append(next(first))
    response_id = seen[0].response.id
    rest = client.responses.retrieve(response_id, stream=True, starting_after=seen[-1].sequence_number)
    replace_worker()
    seen += rest
    assert deltas(seen) == seen[-1].response.output_text == words(6)
    assert [event.sequence_number for event in seen] == list(range(len(seen)))
    assert list(client.responses.retrieve(response_id, stream=True)) == seen


def test_the_javascript_client_streams_both_apis_through_a_workers_death(
    js, cluster, model, tag, replace_worker
):
    start = """
        [one, other] = await Promise.all(origins.map((origin) => openOpenAI(origin, token)));
        texts = ["", ""];
        const messages = [{ role: "user", content: input }];
        completion = one.chat.completions.stream({ model: "clerk", messages });
        completion.on("content", (delta) => (texts[0] += delta));
        response = one.responses.stream({ model: "clerk", input });
        response.on("response.output_text.delta", ({ delta }) => (texts[1] += delta));
    """
    js(start, origins=[api.url for api in cluster.apis[:2]], input=f"tokens=6 hold=3:2 tag={tag}")
    until(lambda: js("return texts") == [words(3)] * 2)
    replace_worker()
    finish = """
        const { id } = await response.finalResponse();
        const more = { model: "clerk", input: "tokens=1", previous_response_id: id };
        const next = await other.responses.create(more);
        const stored = await other.responses.retrieve(id);
        return [await completion.finalContent(), stored.output_text, ...texts, next.output_text];
    """
    assert js(finish) == [*[words(6)] * 4, words(1)]


def test_every_reader_of_an_unstored_call_gets_its_answer(client, model, tag):
    keyed = client.with_options(default_headers={"Idempotency-Key": tag})
    call = {"model": "clerk", "input": f"hold=1 tag={tag}", "store": False, "stream": True}
    readers = [keyed.responses.create(**call) for _ in range(2)]
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(next(readers[0]).response.id, stream=True)
    model.release(tag)
    answers = [list(reader)[-1].response for reader in readers]
    answers.append(list(keyed.responses.create(**call))[-1].response)
    assert [each.output_text for each in answers] == [words(3)] * 3 and len(model.requests(tag)) == 1
    with pytest.raises(openai.NotFoundError):
        whole(client, "More", previous_response_id=answers[0].id)


def test_what_is_not_stored_or_not_the_callers_is_refused(client, cluster, tag):
    unstored, stored = whole(client, "Hello", store=False), whole(client, "Hello")
    rival = client.with_options(default_headers={"Flue-Tenant": "rival"})
    for caller, id in [
        (client, unstored.id),
        (client, "resp_1"),
        (client, stored.id + "1"),
        (rival, stored.id),
    ]:
        for attempt in (caller.responses.retrieve, caller.responses.cancel):
            with pytest.raises(openai.NotFoundError):
                attempt(id)
        with pytest.raises(openai.NotFoundError):
            whole(caller, tag, previous_response_id=id)
    with pytest.raises(openai.NotFoundError):
        client.responses.compact(model="clerk", input=tag)
    for fields in [
        {"store": False, "background": True},
        {"conversation": "a", "previous_response_id": stored.id},
        {"conversation": ""},
        {"model": "plain", "previous_response_id": stored.id},
        {"tools": [{"type": "web_search"}]},
        {"input": [{"type": "item_reference", "id": "msg_1"}]},
        {"input": [{"type": {}}]},
    ]:
        with pytest.raises(openai.BadRequestError):
            client.responses.create(**{"model": "clerk", "input": tag} | fields)
    assert submissions_with(cluster, tag) == 0


def test_one_user_cannot_reach_anothers_response_or_answer_their_call(client, tag):
    ann, bob = (client.with_options(default_headers={"Flue-Subject": name}) for name in ("ann", "bob"))
    once = {"tools": TOOLS, "extra_headers": {"Idempotency-Key": tag}}
    hers = whole(ann, WEATHER, **once)
    assert whole(bob, WEATHER, **once).id != hers.id
    answer = [output(hers.output[0], "Snow")]
    for attempt in (
        lambda: bob.responses.retrieve(hers.id),
        lambda: bob.responses.cancel(hers.id),
        lambda: whole(bob, "Hello", previous_response_id=hers.id),
        lambda: whole(bob, answer),
    ):
        with pytest.raises(openai.PermissionDeniedError):
            attempt()
    assert whole(ann, answer, previous_response_id=hers.id).output_text == words(3)
