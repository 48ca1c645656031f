"""What a model does when it is asked to go on from a reply that was cut off."""

import pytest

from tests.support import chat_stream
from tests.support.replies import CUT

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
