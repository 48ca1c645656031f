"""Resume tokens and a killed worker, with real processes."""

import pytest

from tests.support import HOLD, Raw, until, words

APP = "tests.durable_exec.office:app"


def noted(cluster, chat):
    log = cluster.directory / f"{chat.url.rpartition('/')[2]}.log"
    return log.read_text().splitlines() if log.exists() else []


def parked_with_token(cluster, chat, receipt):
    until(lambda: chat.submission(receipt)["status"] == "waiting")
    (asked,) = noted(cluster, chat)
    return asked.split()


@pytest.mark.parametrize("agent", ["served", "nested"])
def test_a_handlers_token_parks_the_run_and_resolves_by_http(module_cluster, model, tag, agent):
    chat = module_cluster.conversation(agent)
    receipt = chat.send(f"tool=refund:{{}} tag={tag}")
    token, call_id = parked_with_token(module_cluster, chat, receipt)
    assert token not in str([chat.submission(receipt), chat.updates()])
    decision = {"approvals": {call_id: True}}
    assert chat.request("POST", "/events/deferred_tool_calls", json=decision).json() == {"delivered": False}
    assert chat.request("POST", f"/events/{token}", json=decision).json() == {"delivered": True}
    assert chat.wait(receipt)["outcome"] == "completed"
    assert noted(module_cluster, chat)[1:] == ["refunded"]
    assert model.calls(tag)["requests"] == 2


def test_a_tool_waits_for_an_external_event(module_cluster):
    chat = module_cluster.conversation("served")
    receipt = chat.send('tool=review:{"seconds":600}')
    (token,) = parked_with_token(module_cluster, chat, receipt)
    chat.request("POST", f"/events/{token}", json={"ok": True})
    chat.wait(receipt)
    assert chat.tools()[0]["output"] == {"ok": True} and noted(module_cluster, chat) == [token]


@pytest.mark.parametrize(("call", "told"), [('review:{"seconds":0.1}', "expired"), ("unmarked:{}", "rerun")])
def test_a_wait_that_expires_or_cannot_park_raises(module_cluster, call, told):
    chat = module_cluster.conversation("served")
    chat.ask(f"tool={call}")
    assert told in chat.tools()[0]["output"]


def test_a_killed_worker_loses_only_the_request_that_was_under_way(module_cluster, model, tag):
    chat = module_cluster.conversation("served")
    receipt = chat.send(f'tool=delegate:{{"prompt":"tool=refund:{{}}+tag={tag}"}}')
    token, call_id = parked_with_token(module_cluster, chat, receipt)
    model.queue(tag, Raw([HOLD]))
    chat.request("POST", f"/events/{token}", json={"approvals": {call_id: True}})
    model.wait_until_held(tag)
    module_cluster.workers[-1].kill()
    module_cluster.worker()
    assert chat.wait(receipt)["outcome"] == "completed"
    assert chat.tools()[0]["output"] == words(3)
    assert noted(module_cluster, chat)[1:] == ["refunded"]
    assert model.calls(tag)["requests"] == 3
    assert chat.submission(receipt)["usage"]["requests"] == 4
