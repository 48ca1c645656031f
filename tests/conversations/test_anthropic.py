"""Pydantic AI's Anthropic path, against a local server that streams Anthropic's events."""

import pytest

from tests.support import Raw, sse
from tests.support.replies import STALL


def event(kind, **fields):
    return sse({"type": kind, **fields}, kind)


def block(index, start, *deltas, ends=True):
    steps = [event("content_block_start", index=index, content_block=start)]
    steps += [event("content_block_delta", index=index, delta=delta) for delta in deltas]
    return steps + ([event("content_block_stop", index=index)] if ends else [STALL])


def thinking(text, signature=None):
    deltas = [{"type": "thinking_delta", "thinking": text}]
    deltas += [{"type": "signature_delta", "signature": signature}] if signature else []
    return block(0, {"type": "thinking", "thinking": "", "signature": ""}, *deltas, ends=bool(signature))


def saying(index, text, ends=True):
    return block(index, {"type": "text", "text": ""}, {"type": "text_delta", "text": text}, ends=ends)


def calling(index):
    start = {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {}}
    return block(index, start, {"type": "input_json_delta", "partial_json": '{"a": 1, "b": 2}'})


def reply(*blocks, stop="end_turn"):
    usage = {"input_tokens": 20, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return Raw(
        [
            event("message_start", message=message | {"content": [], "usage": usage}),
            *(step for steps in blocks for step in steps),
            event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": 9}),
            event("message_stop"),
        ]
    )


def assistant_turns(request):
    return [message["content"] for message in request["messages"] if message["role"] == "assistant"]


@pytest.fixture
def cluster(make_cluster):
    return make_cluster("tests.conversations.anthropic_app:app", env={"FLUE_LEASE": "2"}).start()


def test_signed_reasoning_goes_back_to_the_provider_after_a_crash(cluster, model, tag):
    model.queue(
        tag,
        reply(thinking("I should add.", "sig-1"), calling(1), stop="tool_use"),
        reply(thinking("It is three.", "sig-2"), saying(1, "The sum ", ends=False)),
        reply(saying(0, "is 3.")),
    )
    chat = cluster.conversation("claude")
    receipt = chat.send(f"tag={tag}")
    chat.wait_for_text("The sum")
    cluster.workers[0].kill()
    cluster.worker()

    assert chat.wait(receipt)["outcome"] == "completed"
    assert chat.text() == "The sum is 3."
    assert [part["text"] for part in chat.parts("reasoning")] == ["I should add.", "It is three."]
    assert "sig-" not in str(chat.updates())
    assert assistant_turns(model.requests(tag)[-1]) == [
        [
            {"type": "thinking", "thinking": "I should add.", "signature": "sig-1"},
            {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {"a": 1, "b": 2}},
        ],
        [
            {"type": "thinking", "thinking": "It is three.", "signature": "sig-2"},
            {"type": "text", "text": "The sum "},
        ],
    ]
    assert chat.submission(receipt)["usage"]["cost"] > 0


def test_reasoning_cut_off_before_its_signature_is_not_sent_back(cluster, model, tag):
    model.queue(tag, reply(thinking("Let me")), reply(thinking("Afresh.", "sig"), saying(1, "Done.")))
    chat = cluster.conversation("claude")
    receipt = chat.send(f"tag={tag}")
    next(chunk for chunk in chat.follow() if chunk.get("kind") == "reasoning")
    cluster.workers[0].kill()
    cluster.worker()

    assert chat.wait(receipt)["outcome"] == "completed"
    assert chat.text() == "Done."
    assert assistant_turns(model.requests(tag)[-1]) == []
