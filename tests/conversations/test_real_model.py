"""Opt-in: a real model behind an OpenAI-compatible server at $REAL_MODEL_URL. See docs/contributing.md."""

import os

import pytest

from tests.support import until

pytestmark = [
    pytest.mark.skipif("REAL_MODEL_URL" not in os.environ, reason="REAL_MODEL_URL is not set"),
    pytest.mark.timeout(600),
]


@pytest.fixture
def cluster(make_cluster):
    return make_cluster("tests.conversations.real_model_app:app").start()


def test_a_real_model_answers(cluster):
    chat = cluster.conversation("real")
    assert chat.wait(chat.send("What is the capital of France?"), timeout=300)["outcome"] == "completed"
    print(chat.text())
    assert "Paris" in chat.text()


def test_a_real_models_reply_survives_its_worker(cluster):
    chat = cluster.conversation("real")
    receipt = chat.send("Tell me a long story about a lighthouse.")
    shown = until(lambda: len((text := chat.text()).split()) >= 8 and text, "eight words", timeout=300)
    cluster.workers[0].kill()
    cluster.worker()

    assert chat.wait(receipt, timeout=300)["outcome"] == "completed"
    print([part["text"] for part in chat.parts("text")])
    assert chat.text().startswith(shown) and len(chat.parts("text")) == 2
    assert chat.text().count(shown) == 1
    assert [each["reason"] for each in chat.submission(receipt)["attempts"]] == ["worker_lost", "completed"]
