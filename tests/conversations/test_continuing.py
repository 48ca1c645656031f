"""What a model does when it is asked to go on from a reply that was cut off."""

import pytest

from tests.support import Raw, chat_stream
from tests.support.replies import CUT, STALL

BEGUN = "Once upon a time there "


@pytest.mark.parametrize(
    ("continuation", "whole"),
    [
        (["was ", "a fox."], BEGUN + "was a fox."),
        (["Once upon", " a time ", "there was", " a fox."], BEGUN + "was a fox."),
        (["Once ", "more."], BEGUN + "Once more."),
        (["Once upon"], BEGUN + "Once upon"),
        ([BEGUN], BEGUN),
        ([], BEGUN),
    ],
)
def test_the_reply_reads_once_and_is_remembered_as_it_reads(module_cluster, model, tag, continuation, whole):
    model.queue(tag, chat_stream(BEGUN, CUT), chat_stream(*continuation))
    chat = module_cluster.conversation()
    assert chat.ask(f"tag={tag}") == whole
    chat.ask(f"tokens=1 tag={tag}")
    sent = model.calls(tag)["last_messages"]
    assert "".join(message["content"] for message in sent if message["role"] == "assistant") == whole


def test_a_body_that_stays_open_after_its_last_event_is_a_whole_reply(module_cluster, model, tag):
    model.queue(tag, Raw([*chat_stream("All ", "said.").steps, STALL]))
    assert module_cluster.conversation().ask(f"tag={tag}") == "All said."
    assert model.calls(tag)["requests"] == 1


def test_a_row_that_rightly_comes_twice_is_kept(module_cluster, model, tag):
    row = "0, 0, 1, 2, 3, 4, 5, 0, 0, 0\n"
    model.queue(tag, chat_stream(row, CUT), chat_stream(row, "1, 1"))
    assert module_cluster.conversation().ask(f"tag={tag}") == row + row + "1, 1"
