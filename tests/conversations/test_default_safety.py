"""What the server refuses with no credential set, and with the operator's token set."""

import pytest

from tests.support import Conversation, http


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Host": "example.com@localhost"},
        {"Origin": "https://example.com"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
    ],
    ids=str,
)
def test_with_no_credential_a_foreign_request_is_refused(module_cluster, headers):
    chat = module_cluster.conversation()
    assert chat.request("POST", json={"kind": "user", "body": "x"}, headers=headers).status_code == 403
    assert chat.request("GET", headers=headers).status_code == 403
    assert chat.request("GET").status_code == 404


def test_with_no_credential_the_servers_own_pages_may_call_it(module_cluster):
    port = module_cluster.apis[0].port
    for host in (f"localhost:{port}", f"127.0.0.1:{port}", f"[::1]:{port}"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert module_cluster.conversation().request("POST", "/abort", headers=headers).status_code == 200


def test_the_token_guards_data_and_not_probes(make_cluster):
    cluster = make_cluster(token="correct horse").start(workers=0)
    chat = cluster.conversation()
    chat.send("x")
    for token in (None, "correct", "correct horse battery"):
        stranger = Conversation(chat.url, token=token)
        for method, path in (("GET", ""), ("POST", ""), ("POST", "/abort"), ("DELETE", "")):
            assert stranger.request(method, path).status_code == 401
    assert http.get(chat.url, params={"token": "correct horse"}).status_code == 401
    assert chat.request("GET", headers={"Host": "agents.example.com"}).status_code == 200
    assert [http.get(cluster.url + path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
