from flue_workers.client import Client, chunks
from tests.docs import pages
from tests.support import ROOT, words


def test_a_stream_has_no_gap_or_repeat_across_a_worker_kill(cluster, conversation, tag, replace_worker):
    with Client(cluster.url, token=cluster.token) as client:
        chat, text = client.at(conversation.url), ""
        receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
        for chunk in chat.stream(receipt):
            if isinstance(chunk, chunks.Delta) and (text := text + chunk.delta) == words(3):
                replace_worker()
        assert text == words(6)
        assert len(chat.submission(receipt).attempts) == 2


def test_the_clients_page_runs_against_the_example_assistant(make_cluster, monkeypatch):
    cluster = make_cluster("examples/assistant.py", token="operator").start()
    monkeypatch.setenv("FLUE_URL", cluster.url)
    monkeypatch.setenv("FLUE_TOKEN", cluster.token)
    page, names = ROOT / "docs/client.md", {}
    for block in pages.blocks(page):
        exec(compile(block.source, page, "exec"), names)
    assert names["receipt"].uid
