"""The harness's faults must be real, or the tests that rely on them prove nothing."""

import httpx2
import openai
import pytest
import redis

from tests.support import Cluster, PostgresServer, Proxy, Raw, chat_stream, query, until, words


@pytest.fixture
def complete(model):
    def stream(prompt, *history):
        messages = [{"role": "user", "content": prompt}, *history]
        for chunk in client.chat.completions.create(model="any", messages=messages, stream=True):
            if text := chunk.choices[0].delta.content:
                yield text

    with openai.OpenAI(base_url=model.url, api_key="any", max_retries=0) as client:
        yield stream


def test_the_model_holds_a_reply_until_it_is_released(model, complete, tag):
    reply = complete(f"tokens=4 hold=2 tag={tag}")
    assert [next(reply), next(reply)] == ["w0 ", "w1 "]
    model.wait_until_held(tag)
    assert model.calls(tag)["words_sent"] == 2
    model.release(tag)
    assert list(reply) == ["w2 ", "w3 "]


def test_the_model_notices_a_client_that_hangs_up(model, tag):
    body = {"stream": True, "messages": [{"role": "user", "content": f"stall=1 tag={tag}"}]}
    with httpx2.stream("POST", f"{model.url}/chat/completions", json=body):
        assert model.calls(tag)["open"] == 1
    until(lambda: model.calls(tag)["open"] == 0)


def test_the_model_continues_a_reply_that_it_cut(complete, tag):
    prompt, partial = f"tokens=5 cut=2:1 tag={tag}", []
    with pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)):
        partial.extend(complete(prompt))
    rest = complete(prompt, {"role": "assistant", "content": "".join(partial)})
    assert partial == ["w0 ", "w1 "]
    assert "".join([*partial, *rest]) == words(5)


def test_queued_replies_come_before_the_script(model, complete, tag):
    model.queue(tag, Raw.json({}, 429), chat_stream("odd"))
    with pytest.raises(openai.RateLimitError):
        list(complete(f"tag={tag}"))
    assert ["".join(complete(f"tag={tag}")) for _ in range(2)] == ["odd", words(3)]


def test_postgres_keeps_its_rows_over_a_crash():
    with PostgresServer() as server:
        url = server.create_database()
        query(url, "CREATE TABLE kept AS SELECT 7")
        server.kill()
        with pytest.raises(OSError):
            query(url, "SELECT 1")
        server.start()
        assert query(url, "SELECT * FROM kept") == [(7,)]


def test_a_cut_proxy_refuses_until_it_is_restored(redis_url):
    with Proxy(redis_url) as proxy, redis.Redis.from_url(proxy.url) as client:
        client.set("key", "value")
        proxy.cut()
        with pytest.raises(redis.ConnectionError):
            client.ping()
        proxy.restore()
        assert client.get("key") == b"value"


def test_closing_a_cluster_kills_orphans_too():
    with Cluster() as cluster:
        shell = cluster.run("-c", "sleep 60 &", program="sh")
        assert len(shell.group()) == 1
    assert shell.group() == []
