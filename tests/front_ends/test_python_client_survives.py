from flue_workers.client import Client, chunks
from tests.support import words


def test_a_stream_has_no_gap_or_repeat_across_a_worker_kill(cluster, conversation, tag, replace_worker):
    with Client(cluster.url, token=cluster.token) as client:
        chat, text = client.at(conversation.url), ""
        receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
        for chunk in chat.stream(receipt):
            if isinstance(chunk, chunks.Delta) and (text := text + chunk.delta) == words(3):
                replace_worker()
        assert text == words(6)
        assert len(chat.submission(receipt).attempts) == 2
