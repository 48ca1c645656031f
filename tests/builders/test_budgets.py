"""Budgets and usage. The scripted model counts 10 tokens for a request, and one for each word."""

import pytest

from tests.builders.helpers import effects, gpt_4o, outcome, replace_worker, tool
from tests.support import HOLD, http, words

GPT_4O_REPLY = 1000 * 2.5e-6 + 100 * 10e-6


def test_max_tokens_stops_a_tool_loop_and_the_next_message_starts_afresh(cluster):
    chat = cluster.conversation("frugal")
    receipt = chat.send(f"{tool('note', text='x')} rounds=99")
    error = chat.wait(receipt)["error"]
    assert (error["type"], error["meta"]) == (
        "budget_exceeded",
        {"limit": "max_tokens", "allowed": 45, "spent": 50},
    )
    assert len(effects(cluster, chat)) == 4
    assert chat.ask("tokens=2") == words(2)
    assert chat.request("GET", "/usage").json()["totalTokens"] == 62


def test_descendants_spend_their_roots_budget(cluster, model, tag):
    chat = cluster.conversation("frugal")
    receipt = chat.send(tool("delegate", agent="clerk", task=f"{tool('note', text='x')} rounds=99 tag={tag}"))
    assert outcome(chat, receipt) == "budget_exceeded"
    report = chat.submission(receipt)
    assert (report["usage"]["totalTokens"], report["totalUsage"]["totalTokens"]) == (10, 50)
    assert model.calls(tag)["requests"] == 4


def test_a_model_with_no_price_is_never_free(cluster):
    limited, free = cluster.conversation("unpriced"), cluster.conversation("clerk")
    assert outcome(limited, limited.send(tool("note", text="x"))) == "model_price_unknown"
    assert effects(cluster, limited) == []
    free.ask()
    usage = free.request("GET", "/usage").json()
    assert ("cost" in usage, usage["unpricedRequests"]) == (False, 1)


def test_max_cost_is_enforced_and_cost_is_reported_at_every_level(cluster, model, tag):
    def tenant_cost():
        days = http.get(f"{cluster.url}/admin/usage").json()["days"]
        return sum(row["usage"]["cost"] for row in days if row["agent"] == "priced")

    before, chat = tenant_cost(), cluster.conversation("priced")
    model.queue(tag, gpt_4o("Cheap."), gpt_4o("Dear.", prompt_tokens=401_000))
    cheap = chat.send(f"tag={tag}")
    assert outcome(chat, cheap) == "completed"
    assert chat.submission(cheap)["usage"]["cost"] == pytest.approx(GPT_4O_REPLY)
    assert chat.wait(chat.send(f"tag={tag}"))["error"]["meta"]["limit"] == "max_cost"
    assert chat.request("GET", "/usage").json()["cost"] == pytest.approx(1 + 2 * GPT_4O_REPLY)
    assert tenant_cost() - before == pytest.approx(1 + 2 * GPT_4O_REPLY)


def test_a_dropped_connection_and_a_killed_worker_are_both_paid_for(cluster, model, tag):
    # Each alone spends 10 + 30 tokens, within its 45. The request that is cut off tips it over.
    retried, killed = cluster.conversation("frugal"), cluster.conversation("frugal")
    priced = cluster.conversation("priced")
    model.queue(tag, gpt_4o("Half ", HOLD), gpt_4o("and half."))
    receipts = [
        retried.send(f"tokens=30 cut=2:1 tag={tag}a"),
        killed.send(f"tokens=30 hold=2:1 tag={tag}b"),
        priced.send(f"tag={tag}"),
    ]
    assert outcome(retried, receipts[0]) == "budget_exceeded"
    killed.wait_for_text("w1")
    priced.wait_for_text("Half")
    replace_worker(cluster)
    assert outcome(killed, receipts[1]) == "budget_exceeded"
    assert (outcome(priced, receipts[2]), priced.text()) == ("completed", "Half and half.")
    usage = priced.submission(receipts[2])["usage"]
    assert (usage["requests"], usage["cost"] > GPT_4O_REPLY) == (2, True)
