"""Fairness, caps, rate limits and bounds on the queue."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flue_workers.coordination.link import RedisLink
from flue_workers.coordination.rate_limit import RateLimit
from tests.production.deployment import APP, REFUND, TOKEN, Tenant, open_approval
from tests.support import query, until


def counts(cluster):
    return dict(query(cluster.database_url, "SELECT status, count(*) FROM flue_submissions GROUP BY 1"))


def most_at_once(cluster, where):
    """The largest number of those submissions' attempts that ever overlapped."""
    attempts = "flue_attempts JOIN flue_submissions ON id = submission_id"
    spans = query(cluster.database_url, f"SELECT started_at, ended_at FROM {attempts} WHERE {where}")
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def finish(sent):
    assert {chat.wait(receipt)["outcome"] for chat, receipt in sent} == {"completed"}


def send_apart(tenant, agent, count, body):
    """One message to each of that many new conversations, all at once."""
    chats = [tenant.conversation(agent) for _ in range(count)]
    with ThreadPoolExecutor(8) as threads:
        return list(zip(chats, threads.map(lambda chat: chat.send(body), chats), strict=True))


@pytest.mark.timeout(400)
def test_behind_a_tenant_2000_deep_another_gets_the_first_slot_that_comes_free(make_cluster, model, tag):
    cluster = make_cluster(APP, token=TOKEN, env={"FLUE_SLOTS": 2}).start()
    noisy, quiet = Tenant(cluster), Tenant(cluster)
    # The backlog has both shapes: many conversations, and many messages in the one that is about to finish.
    finishing = noisy.conversation()
    finishing.send(f"hold=0 tag={tag}-finishing")
    noisy.conversation().send(f"hold=0 tag={tag}-staying")
    model.wait_until_held(f"{tag}-finishing"), model.wait_until_held(f"{tag}-staying")
    chats = [finishing] * 500 + [noisy.conversation() for _ in range(1500)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda chat: chat.send(f"hold=0 tag={tag}", whenBusy="queue"), chats))
    chat = quiet.conversation()
    chat.send(f"hold=1 tag={tag}-quiet")
    assert counts(cluster) == {"running": 2, "ready": 1501, "queued": 500}

    model.release(f"{tag}-finishing")

    # Any of the 2,000 would have kept the slot for good.
    chat.wait_for_text("w0")
    assert model.calls(tag)["requests"] == 0
    model.release(f"{tag}-quiet")
    model.wait_until_held(tag)


def test_caps_hold_across_workers_and_hold_up_nobody_else(make_cluster, model, tag):
    cluster = make_cluster(APP, token=TOKEN, env={"FLUE_TENANT_CONCURRENCY": 3}).start(workers=2)
    greedy, first, second, bystander = (Tenant(cluster) for _ in range(4))
    parked = greedy.conversation()
    parked.send(REFUND)
    open_approval(parked)  # Waiting for a person must not count against a cap.

    sent = send_apart(greedy, "shop", 8, f"hold=1 tag={tag}")
    sent += [
        each for tenant in (first, second) for each in send_apart(tenant, "narrow", 4, f"hold=1 tag={tag}")
    ]
    model.wait_until_held(tag, 3 + 2)
    assert bystander.conversation().ask("hello") and first.conversation().ask("hello")
    assert model.calls(tag)["requests"] == 3 + 2

    model.release(tag)
    finish(sent)
    assert most_at_once(cluster, f"tenant = '{greedy.name}'") == 3
    assert most_at_once(cluster, "agent = 'narrow'") == 2


def test_a_models_rate_limit_is_shared_by_all_workers(make_cluster, model, tag):
    cluster = make_cluster(APP, token=TOKEN, env={"FLUE_SLOTS": 2}).start(workers=2)
    tenant = Tenant(cluster)
    tenant.conversation("metered").ask(f"tag={tag}")
    sent = send_apart(tenant, "metered", 3, f"tag={tag}")
    until(lambda: all(chat.submission(receipt)["attempts"] for chat, receipt in sent))
    workers = {chat.submission(receipt)["attempts"][0]["worker"] for chat, receipt in sent}

    assert tenant.conversation().ask("a model with no limit")
    assert (len(workers), model.calls(tag)["requests"]) == (2, 1)
    for chat, receipt in sent:
        chat.abort()
        assert chat.wait(receipt)["outcome"] == "aborted"


async def test_turns_come_no_faster_than_the_rate(redis_url):
    links = [RedisLink(redis_url, "flue:") for _ in range(3)]
    limits = [RateLimit(link, "model", per_minute=1200) for link in links]
    began = time.monotonic()
    await asyncio.gather(*(limit.wait_for_turn() for limit in limits for _ in range(10)))
    assert time.monotonic() - began >= 0.45  # A burst of 20, and then 10 more at 20 a second.
    await asyncio.gather(*(link.close() for link in links))


def test_a_full_queue_answers_429_and_takes_messages_again_once_it_drains(make_cluster):
    bounds = {"FLUE_MAX_QUEUED_PER_INSTANCE": 2, "FLUE_MAX_QUEUED_PER_TENANT": 4}
    cluster = make_cluster(APP, token=TOKEN, env=bounds).start(workers=0)
    tenant = Tenant(cluster)
    deep, other, refused = (tenant.conversation() for _ in range(3))
    sent = [(deep, deep.send("x", idempotencyKey=str(number))) for number in range(3)]
    too_deep = deep.post("x")
    sent.append((other, other.send("x")))

    for response, whose in ((too_deep, "This conversation"), (refused.post("x"), "This tenant")):
        assert (response.status_code, response.json()["error"]["type"]) == (429, "queue_full")
        assert response.json()["error"]["message"].startswith(whose)
        assert int(response.headers["Retry-After"]) > 0
    assert refused.request("GET").status_code == 404
    assert deep.send("x", idempotencyKey="0")["deduplicated"]
    assert Tenant(cluster).conversation().send("another tenant")

    cluster.worker()
    finish(sent)
    assert refused.ask("x")
