"""Workers and API replicas come and go, keep to their queues, and live beside another Celery app."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.production.deployment import APP, COLD_START, TOKEN, Tenant
from tests.support import query, until, words
from tests.support.cluster import live_workers

CELERY = Path(sys.executable).with_name("celery")


def through_any(apis, act):
    """What a load balancer and a client's retry do between them."""

    def try_each():
        for api in list(apis):
            with suppress(httpx2.TransportError):
                return [act(api)]

    return until(try_each, "a replica to answer")[0]


@pytest.mark.timeout(400)
def test_a_rolling_restart_under_load_fails_no_submission(make_cluster, model, tag):
    cluster = make_cluster(APP, token=TOKEN).start(apis=2, workers=2)
    tenant, replicas, stopping, finished = Tenant(cluster), list(cluster.apis), threading.Event(), []

    def converse(chat):
        for number in map(str, itertools.count()):
            terms = {"body": "tokens=10 pace_ms=30", "idempotencyKey": number}
            receipt = through_any(replicas, lambda api, terms=terms: chat.via(api).send(**terms))
            settlement = through_any(replicas, lambda api, receipt=receipt: chat.via(api).wait(receipt))
            text = through_any(replicas, lambda api, receipt=receipt: chat.via(api).text(receipt))
            finished.append((settlement["outcome"], text))
            if stopping.is_set():
                return

    # These stay in mid-reply throughout, so that every worker has something to hand over.
    held = [
        (chat, chat.send(f"tokens=6 hold=1 tag={tag}")) for chat in (tenant.conversation() for _ in range(2))
    ]
    model.wait_until_held(tag, len(held))
    with ThreadPoolExecutor(6) as threads:
        users = [threads.submit(converse, tenant.conversation()) for _ in range(6)]
        try:
            for old_api, old_worker in zip(list(cluster.apis), list(cluster.workers), strict=True):
                so_far = len(finished)
                cluster.start()
                replicas.append(cluster.apis[-1])
                until(lambda so_far=so_far: len(finished) > so_far, "the load to make progress")
                old_api.terminate()
                assert old_worker.terminate() == 0
        finally:
            stopping.set()
    for user in users:
        user.result()

    model.release(tag)
    for chat, receipt in held:
        chat = chat.via(cluster.apis[-1])
        assert (chat.wait(receipt)["outcome"], chat.text()) == ("completed", words(6))
        assert chat.submission(receipt)["attempts"][0]["reason"] == "handed_over"
    assert set(finished) == {("completed", words(10))}
    outcomes = query(cluster.database_url, "SELECT outcome, count(*) FROM flue_submissions GROUP BY 1")
    assert outcomes == [("completed", len(finished) + len(held))]


@pytest.mark.timeout(300)
def test_plain_celery_serves_a_queue_of_its_own_beside_a_users_celery_app(make_cluster):
    cluster = make_cluster(APP, token=TOKEN).start(workers=0)
    billing, agents = "tests.production.billing:celery", "tests.production.plain_celery:celery"
    theirs = cluster.spawn("-A", billing, "worker", "--pool=solo", "-l", "info", program=CELERY)
    heavy = cluster.spawn("-A", agents, "worker", "-Q", "heavy", "-n", "heavy@here", program=CELERY)
    until(lambda: live_workers(cluster.url) == 1 or not heavy.running, timeout=COLD_START)
    tenant = Tenant(cluster)
    ordinary, routed = tenant.conversation(), tenant.conversation("heavy")

    waiting, first = ordinary.send("hello"), routed.send("hello")
    assert routed.wait(first)["outcome"] == "completed"
    assert ordinary.submission(waiting)["attempts"] == []

    cluster.worker("--queues", "flue")
    assert ordinary.wait(waiting)["outcome"] == "completed"
    later = [routed.send("hello", whenBusy="queue") for _ in range(4)]
    routed.wait(later[-1])
    assert {routed.submission(each)["attempts"][0]["worker"] for each in [first, *later]} == {"heavy@here"}

    theirs.wait_for_log("ready.")
    cluster.run("-A", billing, "call", "invoice", "--args=[7]", program=CELERY)
    theirs.wait_for_log("invoiced 7")
    assert "flue:" not in theirs.log() and "heavy@here" not in theirs.log() and "invoice" not in heavy.log()
    assert heavy.terminate() == 0
