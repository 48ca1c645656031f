"""Merging a provider's deltas changes how many events there are, and nothing that they say."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flue_workers.engine.providers.merging import DeltaMerger
from tests.support import sse


def chat(text, **choice):
    return sse(
        {"id": "c", "choices": [{"index": 0, "delta": {"content": text}, "finish_reason": None} | choice]}
    )


def anthropic(text, index=0):
    delta = {"type": "text_delta", "text": text}
    return sse({"type": "content_block_delta", "index": index, "delta": delta}, "content_block_delta")


def responses(text, item="a"):
    return sse(
        {"type": "response.output_text.delta", "item_id": item, "delta": text}, "response.output_text.delta"
    )


def merged(*pieces):
    merger = DeltaMerger()
    for piece in pieces:
        merger.feed(piece.encode() if isinstance(piece, str) else piece)
    merger.finish()
    return merger.take().decode()


def events(stream):
    return [
        (event.partition("data: ")[0], json.loads(event.partition("data: ")[2]))
        for event in stream.split("\n\n")[:-1]
    ]


@pytest.mark.parametrize("delta", [chat, anthropic, responses])
def test_the_first_token_goes_alone_and_the_rest_together(delta):
    assert events(merged(*map(delta, "abcd"))) == events(delta("a") + delta("bcd"))


@pytest.mark.parametrize(
    "stream",
    [
        chat("a") + chat("b") + chat("c", finish_reason="stop"),
        chat("a") + chat("b") + chat("c", logprobs={"content": [1]}),
        chat("a") + chat("b") + chat("c", index=1),
        chat("a") + chat("b") + chat("c", delta={"content": "c", "tool_calls": [{}]}),
        chat("a")
        + chat("b")
        + sse({"choices": [{"index": 0, "delta": {"content": "c"}}], "citations": ["x"]}),
        chat("a") + chat("b") + ": comment\n\n" + chat("c") + "data: [DONE]\n\n",
        anthropic("a") + anthropic("b") + anthropic("c", index=1),
        responses("a") + responses("b") + responses("c", item="other"),
        (chat("a") + chat("b") + chat("c")).replace("\n", "\r\n"),
        chat("a") + chat("b") + 'data: {"cut',
    ],
    ids=range(10),
)
def test_anything_else_passes_byte_for_byte(stream):
    assert merged(stream) == stream


def test_only_further_text_may_wait():
    merger, urgent = DeltaMerger(), []
    for event in (chat("a"), chat("b"), chat("c"), chat("", finish_reason="stop")):
        merger.feed(event.encode())
        urgent.append(merger.is_urgent)
        if merger.is_urgent:
            merger.take()
    assert urgent == [True, False, False, True]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(min_size=1), max_size=8), st.lists(st.integers(0, 900)))
def test_the_text_is_the_same_however_the_network_splits_it(texts, cuts):
    stream = "".join(map(chat, texts)).encode()
    pieces = [stream[start:stop] for start, stop in pairwise([0, *sorted(cuts), 10**6])]
    assert "".join(body["choices"][0]["delta"]["content"] for _, body in events(merged(*pieces))) == "".join(
        texts
    )
