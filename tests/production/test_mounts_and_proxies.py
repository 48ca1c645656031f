"""Under a prefix and behind a proxy, every URL that the API gives out leads back to it."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.production import deployment
from tests.production.deployment import COLD_START, bearer, browser_token, created, event_stream, open_socket
from tests.production.servers import Nginx
from tests.support import ROOT, Conversation, free_port, http, until
from tests.support.cluster import live_workers
from tests.support.waiting import PATIENCE

APP, TOKEN = deployment.APP, deployment.TOKEN
FORWARDED = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "example.com", "X-Forwarded-Prefix": "/ai/"}


def check_served_at(base, name):
    chat = Conversation.at(base, "shop", name, token=TOKEN)
    child = chat.child("branch", "north")
    response = child.post("hello")
    assert response.json()["streamUrl"] == response.headers["Location"] == child.url
    assert child.wait(response.json())["outcome"] == "completed"
    assert (
        created(child.request("POST", "/fork", json={"name": "south"}))["streamUrl"]
        == f"{chat.url}/sub/branch/south"
    )

    token = browser_token(chat)["token"]
    with event_stream(child.url, bearer(token)) as lines:
        child.send("news")
        assert any("news" in line for line in lines)
    with open_socket(f"{child.url}?token={token}") as socket:
        assert json.loads(socket.recv(PATIENCE))["name"] == "north"

    assert http.get(chat.url).status_code == http.get(f"{base}/admin/keys").status_code == 401
    assert chat.request("PUT").headers["Allow"] == "DELETE, GET, HEAD, PATCH, POST"
    described_at = re.search(r"url: '(.*)'", http.get(f"{base}/docs").text)[1]
    assert f"{base}/openapi.json".endswith(described_at) and described_at != "/openapi.json"


@pytest.mark.timeout(300)
def test_the_api_works_mounted_in_a_users_own_app(module_cluster):
    port = free_port()
    uvicorn = Path(sys.executable).with_name("uvicorn")
    site = module_cluster.spawn("tests.production.host_app:site", "--port", port, program=uvicorn)
    until(lambda: live_workers(f"http://127.0.0.1:{port}/v1/ai") > 0 or not site.running, timeout=COLD_START)
    check_served_at(f"http://127.0.0.1:{port}/v1/ai", "a/b é")
    assert http.get(f"http://127.0.0.1:{port}/hello").json() == "from the site"
    site.terminate()
    assert "Application shutdown complete" in site.log() and "Traceback" not in site.log()


def test_the_api_works_behind_nginx_as_the_manual_sets_it_up(module_cluster):
    location = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)[1]
    with Nginx(location.replace("http://127.0.0.1:8000", module_cluster.url)) as nginx:
        check_served_at(f"{nginx.url}/ai", "c/d é")


def test_only_a_trusted_proxy_is_believed(module_cluster):
    def stream_url(api):
        chat = module_cluster.conversation("shop", "x", api=api)
        return chat.request("POST", json={"kind": "user", "body": "x"}, headers=FORWARDED).json()["streamUrl"]

    wary = module_cluster.api(env={"FLUE_TRUSTED_PROXIES": "10.0.0.0/8"})
    assert stream_url(module_cluster.apis[0]) == "https://example.com/ai/agents/shop/x"
    assert stream_url(wary) == f"{wary.url}/agents/shop/x"
