"""Each bot, between a real cluster and a stand-in for its service."""

import hmac
import json
import sys
import time
from urllib.parse import parse_qsl

import httpx2
import pytest

from tests.support import free_port, http, query, until, words
from tests.webhooks.endpoint import SECRET, Endpoint

SIGNING = "the service's secret"


@pytest.fixture
def start_bot(make_cluster, model):
    def start(name, **env):
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        env |= {"MODEL": "openai-chat:scripted", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "unused"}
        env |= {"FLUE_WEBHOOK_URLS": f"{url}/flue", "FLUE_WEBHOOK_SECRET": SECRET}
        cluster = make_cluster(f"examples/{name}.py", token="operator", env=env)
        api = cluster.api(wait=False)
        command = ["-m", "uvicorn", f"examples.{name}:web", "--port", port]
        web = cluster.spawn(*command, program=sys.executable, env={"FLUE_URL": api.url})
        cluster.wait_until_ready(api)
        cluster.worker()
        web.wait_until(lambda: is_up(url), "the bot to listen")
        assert http.post(f"{url}/flue", content="{}").status_code == 401
        return cluster, url

    return start


def is_up(url):
    try:
        return http.get(url)
    except httpx2.TransportError:
        return None


def sign(content, secret=SIGNING):
    return hmac.new(secret.encode(), content.encode(), "sha256").hexdigest()


def finish_on_another_worker(cluster, model, tag, posts):
    model.wait_until_held(tag)
    cluster.workers[0].kill()
    cluster.worker()
    until(lambda: posts and not query(cluster.database_url, "SELECT id FROM flue_deliveries"))
    assert len(query(cluster.database_url, "SELECT id FROM flue_submissions")) == 1


def test_the_slack_bot_replies_once_to_a_repeated_event_across_a_worker_kill(start_bot, model, tag):
    posts = []

    def slack(request):
        form = dict(parse_qsl(request.body.decode()))
        if request.headers["authorization"] != "Bearer bot":
            return 200, {"ok": False, "error": "invalid_auth"}, {}
        if request.path == "/chat.postMessage":
            # Posted, but reported as failed, so the webhook comes again.
            posts.append(form)
            return 200, {"ok": False, "error": "internal_error"}, {}
        if "cursor" not in form:
            return 200, {"ok": True, "messages": [{}], "response_metadata": {"next_cursor": "more"}}, {}
        return (
            200,
            {"ok": True, "messages": [{"metadata": json.loads(each["metadata"])} for each in posts]},
            {},
        )

    def deliver(event, *, age=0, secret=SIGNING):
        body, timestamp = json.dumps(event), str(int(time.time() - age))
        signature = "v0=" + sign(f"v0:{timestamp}:{body}", secret)
        headers = {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": signature}
        return http.post(f"{url}/slack", content=body, headers=headers)

    def mention(event_id, **more):
        event = {"type": "app_mention", "channel": "C1", "ts": "17.5", "text": f"tokens=6 hold=3:1 tag={tag}"}
        return {"type": "event_callback", "event_id": event_id, "event": event | more}

    with Endpoint(slack) as api:
        cluster, url = start_bot(
            "slack_bot", SLACK_SIGNING_SECRET=SIGNING, SLACK_BOT_TOKEN="bot", SLACK_API_URL=api.url
        )
        assert deliver({"type": "url_verification", "challenge": "c"}).json() == {"challenge": "c"}
        assert deliver(mention("Ev2"), secret="another").status_code == 401
        assert deliver(mention("Ev3"), age=400).status_code == 401
        assert http.post(f"{url}/slack", json=mention("Ev4")).status_code == 401
        for event in (mention("Ev5", bot_id="B1"), mention("Ev1"), mention("Ev1")):
            assert deliver(event).status_code == 200
        finish_on_another_worker(cluster, model, tag, posts)
    (post,) = posts
    assert (post["channel"], post["thread_ts"], post["text"].split()) == ("C1", "17.5", words(6).split())


def test_the_github_bot_replies_once_to_a_repeated_event_across_a_worker_kill(start_bot, model, tag):
    posts, comments = [], "/repos/shop/site/issues/7/comments"

    def github(request):
        if request.headers["authorization"] != "Bearer bot" or request.path.partition("?")[0] != comments:
            return 404, {}, {}
        if request.method == "POST":
            # Posted, but reported as failed, so the webhook comes again.
            posts.append(json.loads(request.body))
            return 502, {}, {}
        if request.path.endswith("?page=2"):
            return 200, posts, {}
        return 200, [{"body": "First!"}], {"Link": f'<{api.url}{comments}?page=2>; rel="next"'}

    def deliver(comment_id, *, secret=SIGNING, author="MEMBER"):
        comment = {
            "id": comment_id,
            "body": f"/ask tokens=6 hold=3:1 tag={tag}",
            "author_association": author,
        }
        place = {"repository": {"full_name": "shop/site"}, "issue": {"number": 7}}
        body = json.dumps({"action": "created", "comment": comment, **place})
        headers = {"X-GitHub-Event": "issue_comment", "X-Hub-Signature-256": f"sha256={sign(body, secret)}"}
        return http.post(f"{url}/github", content=body, headers=headers).status_code

    with Endpoint(github) as api:
        cluster, url = start_bot(
            "github_bot", GITHUB_WEBHOOK_SECRET=SIGNING, GITHUB_TOKEN="bot", GITHUB_API_URL=api.url
        )
        assert deliver(2, secret="another") == 401
        assert [deliver(3, author="NONE"), deliver(1), deliver(1)] == [200] * 3
        finish_on_another_worker(cluster, model, tag, posts)
    (post,) = posts
    assert post["body"].partition("\n")[2].split() == words(6).split()
