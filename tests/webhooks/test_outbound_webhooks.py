import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook

from flue_workers.engine.webhooks.delivery import PAUSES
from flue_workers.engine.webhooks.sender import WebhookSender
from flue_workers.errors import SetupError
from flue_workers.ledger.cluster.deliveries import Delivery
from flue_workers.settings import Settings
from tests.support import query, until
from tests.webhooks.endpoint import SECRET, Endpoint

APP = "tests.support.refunds:app"
OK = (200, {}, {})


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


def settings_for(*urls, **more):
    return {"FLUE_WEBHOOK_URLS": ",".join(urls), "FLUE_WEBHOOK_SECRET": SECRET, **more}


def events(endpoint, count):
    until(lambda: len(endpoint.received) >= count, f"{count} webhooks")
    return [Webhook(SECRET).verify(each.body, each.headers) for each in endpoint.received]


def outbox(cluster):
    return [tuple(row) for row in query(cluster.database_url, "SELECT url, tries FROM flue_deliveries")]


def skip_the_wait(cluster):
    query(cluster.database_url, "UPDATE flue_deliveries SET due_at = 0")


def test_requests_and_settlements_are_signed_and_hold_only_ids(make_cluster, database_url, endpoint):
    cluster = make_cluster(APP, database_url=database_url, env=settings_for(endpoint.url)).start()
    chat = cluster.conversation("clerk", "order-1")
    receipt = chat.send('confidential tool=refund:{"amount":5}')
    (asked,) = events(endpoint, 1)
    ids = {"agent": "clerk", "path": "/agents/clerk/order-1", "uid": receipt["uid"]}
    ids |= {"submissionId": receipt["submissionId"], "tenant": asked["data"]["tenant"]}
    call = {"toolCallId": chat.tools()[0]["toolCallId"], "toolName": "refund", "kind": "approval"}
    assert (asked["type"], asked["data"]) == ("approval.requested", ids | call)

    # The API settles this one, with no worker there to send it.
    until(lambda: not outbox(cluster))
    cluster.workers[0].terminate()
    cluster.workers[0].wait()
    chat.abort()
    assert outbox(cluster) == [(endpoint.url, 0)]
    cluster.worker()
    _, settled = events(endpoint, 2)
    ending = {"outcome": "aborted", "errorType": "submission_aborted"}
    ending |= {"answeredBySubmissionId": receipt["submissionId"]}
    assert (settled["type"], settled["data"]) == ("submission.settled", ids | ending)
    until(lambda: not outbox(cluster))


def test_a_hung_endpoint_delays_nothing_and_its_webhooks_survive_a_worker_kill(make_cluster, endpoint):
    with Endpoint(lambda _: None) as hung:
        env = settings_for(hung.url, endpoint.url, FLUE_WEBHOOK_TIMEOUT=1000, FLUE_SLOTS=1)
        cluster = make_cluster(APP, env=env).start()
        for count in (1, 2, 3):
            cluster.conversation("clerk").ask("Hello")
            assert events(endpoint, count)[-1]["data"]["outcome"] == "completed"
        events(hung, 3)
        until(lambda: outbox(cluster) == [(hung.url, 1)] * 3)
        cluster.workers[0].kill()
        hung.answer = lambda _: OK
        cluster.worker()
        # A try that is sent to the dead worker, while it still counts as live, is lost too.
        until(lambda: skip_the_wait(cluster) or not outbox(cluster))
        ids = [each.headers["webhook-id"] for each in hung.received]
        assert len(set(ids)) == 3 and set(ids[3:]) == set(ids[:3])
        assert len(endpoint.received) == 3


def test_time_outs_and_redirects_are_failures_that_are_retried_and_then_given_up_on(make_cluster, endpoint):
    def hang_then_redirect(_):
        return (307, {}, {"Location": endpoint.url}) if failing.received else None

    with Endpoint(hang_then_redirect) as failing:
        env = settings_for(f"{failing.url}/secret-path", FLUE_WEBHOOK_TIMEOUT=2)
        cluster = make_cluster(APP, env=env).start()
        cluster.conversation("clerk").ask("Hello")
        until(lambda: "HTTP 307" in cluster.workers[0].log())
        assert "TimeoutError" in cluster.workers[0].log()
        last = f"UPDATE flue_deliveries SET due_at = 0, tries = {len(PAUSES)} WHERE tries < {len(PAUSES)}"
        query(cluster.database_url, last)
        until(lambda: not outbox(cluster))
    assert "Gave up" in cluster.workers[0].log() and "secret-path" not in cluster.logs()
    assert len({each.headers["webhook-id"] for each in failing.received}) == 1
    assert endpoint.received == []
    assert 22 < sum(PAUSES) / 3600 < 26


def test_retry_after_delays_an_event_and_410_ends_it(make_cluster):
    with (
        Endpoint(lambda _: (429, {}, {"Retry-After": "600"})) as busy,
        Endpoint(lambda _: (410, {}, {})) as gone,
    ):
        cluster = make_cluster(APP, env=settings_for(busy.url, gone.url)).start()
        waiting = "SELECT url, tenant FROM flue_deliveries WHERE due_at > flue_now() + 500 ORDER BY due_at"
        cluster.conversation("clerk").ask("Hello")
        until(lambda: len(outbox(cluster)) == 1 and query(cluster.database_url, waiting))
        assert "Gave up" in cluster.workers[0].log()

        cluster.conversation("clerk").ask("Hello")
        expected = [(busy.url, "default"), (busy.url, "default"), (gone.url, "default")]
        until(lambda: query(cluster.database_url, waiting) == expected)
        assert len(busy.received) == len(gone.received) == 1


async def post(endpoint, **settings):
    sender = WebhookSender(Settings(webhook_urls=[endpoint.url], webhook_secret=SECRET, **settings))
    try:
        return await sender.post("msg_1", Delivery(endpoint.url, "{}"))
    finally:
        await sender.close()


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("90", 90),
        ("9" * 30, 86_400),
        ("-5", 0),
        ("soon", 0),
        ("Mon, 01 Jan 2001 00:00:00 GMT", 0),
        (None, 900),
    ],
)
async def test_retry_after_is_seconds_or_a_date(endpoint, header, seconds):
    header = header or formatdate(time.time() + seconds, usegmt=True)
    endpoint.answer = lambda _: (503, {}, {"Retry-After": header})
    assert (await post(endpoint)).rest == pytest.approx(seconds, rel=0.1)


async def test_either_secret_verifies_while_it_is_being_changed(endpoint, monkeypatch):
    previous = "whsec_" + "A" * 32
    await post(endpoint, webhook_previous_secret=previous)
    [request] = endpoint.received
    assert [Webhook(secret).verify(request.body, request.headers) for secret in (SECRET, previous)] == [
        {},
        {},
    ]

    monkeypatch.setenv("FLUE_WEBHOOK_PREVIOUS_SECRET", "old")
    with pytest.raises(SetupError, match=r"^FLUE_WEBHOOK_PREVIOUS_SECRET"):
        Settings.load()


@pytest.mark.parametrize(
    ("url", "secret", "named"),
    [
        ("http://127.0.0.1/hook", "", "FLUE_WEBHOOK_SECRET"),
        ("http://127.0.0.1/hook", "whsec_c2hvcnQ=", "FLUE_WEBHOOK_SECRET"),
        ("http://127.0.0.1/hook", "not base64, though it is long enough", "FLUE_WEBHOOK_SECRET"),
        ("127.0.0.1/hook", SECRET, "FLUE_WEBHOOK_URLS"),
    ],
)
def test_urls_need_a_scheme_and_a_valid_secret(monkeypatch, url, secret, named):
    monkeypatch.setenv("FLUE_WEBHOOK_URLS", url)
    monkeypatch.setenv("FLUE_WEBHOOK_SECRET", secret)
    with pytest.raises(SetupError, match=f"^{named}"):
        Settings.load()
