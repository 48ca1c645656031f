"""Who may answer a request, set the state or pass a gate, and what RPC methods are given."""

import pytest

from tests.builders.helpers import answer, asked, requests_of, tool
from tests.sockets.client import CallFailed
from tests.users import people
from tests.users.people import answered, mint

APP, TOKEN = people.APP, people.TOKEN
REFUND = tool("refund", cents=500)


def by_every_route(chat, request):
    """The status of an approval by each protocol."""
    call = request["toolCallId"]
    part = {"type": "dynamic-tool", "toolName": "refund", "toolCallId": call, "input": request["input"]}
    part |= {"state": "approval-responded", "approval": {"id": call, "approved": True}}
    resume = [{"interruptId": f"int-{call}", "status": "resolved", "payload": {"approved": True}}]
    bodies = {
        f"/approvals/{call}": {"approved": True},
        "/ai-sdk": {"messages": [{"id": "m", "role": "assistant", "parts": [part]}]},
        "/ag-ui": {"threadId": "t", "runId": "r", "messages": [], "resume": resume},
    }
    return [chat.request("POST", path, json=body).status_code for path, body in bodies.items()]


def test_by_default_a_customer_answers_only_as_asked(company, ada, meg):
    chat = ada.chat()
    receipt = chat.send(REFUND)
    (request,) = asked(chat)
    for customer in (chat, mint(chat), mint(company.back_end.at(chat)), mint(meg.at(chat))):
        assert answer(customer, request, input={"cents": 50_000}).status_code == 403
    # The input that was asked is no edit.
    assert answer(chat, request, input={"cents": 500}).status_code == 200
    chat.wait(receipt)
    assert chat.tools()[0]["output"] == "refunded 500" and "edited" not in answered(chat)[0]


def test_by_default_a_customer_cannot_supply_a_result(company, ada):
    chat = ada.chat()
    receipt = chat.send(tool("quote"))
    (request,) = asked(chat)
    assert answer(chat, request, result="free").status_code == 403
    assert answer(company.back_end.at(chat), request, result="12 euros").status_code == 200
    chat.wait(receipt)
    (record,) = answered(chat)
    assert (record["by"], record["result"]) == (company.key_id, "12 euros")


def test_by_default_a_customer_cannot_rule_on_a_call_that_was_cut_off(ada, meg):
    chat = ada.chat()
    receipt = chat.send(tool("crash"))
    (request,) = asked(chat)
    assert [answer(chat, request, approved).status_code for approved in (True, False)] == [403, 403]
    assert answer(meg.at(chat), request, False).status_code == 200
    assert chat.wait(receipt)["outcome"] == "completed"


def test_the_hook_decides_every_answer_by_every_route(company, ada, meg):
    chat, own = ada.chat("bank"), meg.chat("bank")
    receipt, _ = chat.send(REFUND), own.send(REFUND)
    (request,) = asked(chat)
    for refused in (chat, mint(chat), company.back_end.at(chat)):
        assert by_every_route(refused, request) == [403] * 3
    assert answer(own, *asked(own)).status_code == 403
    assert answer(meg.at(chat), request, input={"cents": 1001}).status_code == 403
    assert "managers_only of the agent 'bank' returned None" in ada.cluster.apis[0].log()
    assert asked(chat) == [request]
    assert by_every_route(mint(meg.at(chat)), request) == [200] * 3
    assert chat.wait(receipt)["outcome"] == "completed"


def test_a_parents_hook_covers_its_delegates_at_either_url(ada, meg):
    chat = ada.chat("bank")
    receipt = chat.send(tool("delegate", agent="teller", task=REFUND))
    (request,) = asked(chat)
    child = chat.child("teller", request["path"].rpartition("/")[2])
    assert request["askedBy"] == "ada"
    assert [answer(chat, request).status_code, answer(child, *asked(child)).status_code] == [403, 403]
    assert answer(meg.at(chat), request).status_code == 200
    assert chat.wait(receipt)["outcome"] == "completed"
    assert [record["by"] for record in answered(chat)] == ["meg"]


def test_an_invalid_edit_leaves_the_request_open_and_a_valid_one_is_recorded(company, ada, meg):
    chat = ada.chat()
    receipt = chat.send(REFUND)
    (request,) = asked(chat)
    assert (request["askedBy"], request["metadata"]) == ("ada", {"risk": "high"})
    for edit in ({}, {"cents": "many"}, {"cents": 5, "to": "me"}, {"cents": 13}):
        assert answer(meg.at(chat), request, input=edit).status_code == 400
    assert (asked(chat), answered(chat)) == ([request], [])

    first = answer(meg.at(chat), request, input={"cents": 400}).json()
    assert answer(company.back_end.at(chat), request, input={"cents": 400}).json() == first
    assert answer(chat, request, False).json()["error"]["meta"]["by"] == "meg"
    chat.wait(receipt)
    edited = {"input": {"cents": 400}, "edited": True, "originalInput": {"cents": 500}}
    assert answered(chat) == [request | edited | {"approved": True, "by": "meg", "at": first["at"]}]
    assert chat.tools()[0].items() >= (edited | {"output": "refunded 400"}).items()


def test_an_edit_to_a_tool_that_is_no_plain_function_is_checked_against_its_schema(ada, meg):
    chat = ada.chat()
    chat.send(tool("post_parcel", grams=5))
    (request,) = asked(chat)
    refused = answer(meg.at(chat), request, input={"grams": "heavy"})
    assert refused.status_code == 400 and "input.grams" in refused.text
    assert answer(meg.at(chat), request, input={"grams": 6}).status_code == 200


def test_a_denial_and_an_expiry_are_recorded_as_such(ada):
    chat = ada.chat()
    receipt = chat.send(REFUND)
    answer(chat, *asked(chat), False, reason="Changed my mind")
    chat.wait(receipt)
    chat.ask(tool("hurry"))
    chat.send(REFUND), asked(chat), chat.abort()
    records = [(each["approved"], each.get("by"), each.get("expired")) for each in answered(chat)]
    assert records == [(False, "ada", None), (False, None, True)]
    assert answered(chat)[0]["reason"] == "Changed my mind"


async def test_a_user_cannot_set_the_state_of_an_agent_with_a_model(company, ada, meg, sockets):
    chat = ada.chat()
    watcher = await sockets.open(chat)
    for refused in (chat, meg.at(chat), mint(company.back_end.at(chat))):
        client = await sockets.open(refused)
        await client.set_state({"credit": 1000})
        await client.until(lambda client=client: client.of_type("cf_agent_state_error"))
    await (await sockets.open(company.back_end.at(chat))).set_state({"credit": 1})
    await watcher.reaches({"credit": 1})
    assert watcher.states == [{}, {"credit": 1}]

    board = ada.chat("board")
    watcher = await sockets.open(board)
    await (await sockets.open(board)).set_state({"anything": 1})
    await watcher.reaches({"anything": 1})


async def test_the_hook_decides_which_changes_to_the_state_are_accepted(ada, sockets):
    chat = ada.chat("bank")
    watcher, client = await sockets.open(chat), await sockets.open(chat)
    await client.set_state({"theme": "dark", "credit": 1000})
    await client.set_state({"theme": "dark", "credit": 0})
    await watcher.reaches({"theme": "dark", "credit": 0})
    assert (len(watcher.states), len(client.of_type("cf_agent_state_error"))) == (2, 1)


def test_only_true_passes_a_gate(ada):
    board = ada.chat("board")
    sent = [board.child("note", name).post("x").status_code for name in ("shut", "other", "truthy", "open")]
    assert sent == [403, 403, 403, 202]
    assert "door of the agent 'board' returned None, which refuses" in ada.cluster.apis[0].log()


def test_a_gate_keeps_its_childs_requests_from_the_parents_url_too(ada, meg):
    board = ada.chat("board")
    board.child("note", "open").send("x")
    meg.at(board).child("note", "staff").send(REFUND)
    (request,) = asked(meg.at(board))
    assert (requests_of(board), answer(board, request).status_code) == ([], 403)
    assert answer(meg.at(board), request).status_code == 200
    assert (answered(board), len(answered(meg.at(board)))) == ([], 1)


async def test_rpc_methods_get_their_caller_and_validated_arguments(ada, sockets):
    client = await sockets.open(ada.chat("board"))
    assert await client.call("caller") == ["ada", {"role": "customer"}]
    assert await client.call("book", 2, {"order": 7}, "2030-01-07", "2030-01-08") == [3, 7, [1, 2]]
    for args, place in (
        (["two", {"order": 7}], "nights"),
        ([2, {"order": None}], "page.order"),
        ([2, {"order": 7}, "2030-01-07", "soon"], "days"),
        ([2], "missing"),
    ):
        with pytest.raises(CallFailed, match=f"Bad arguments for book: {place}"):
            await client.call("book", *args)
    with pytest.raises(CallFailed, match="The server failed"):
        await client.call("uncheckable", {})


def test_the_hook_decides_events_and_a_repeated_one_counts_once(ada, meg):
    def send(chat, body, key):
        return chat.request(
            "POST", "/events/verdict", json=body, headers={"Idempotency-Key": key}
        ).status_code

    def output_of(receipt):
        chat.wait(receipt)
        return chat.parts("data-output")[0]["data"]

    chat = ada.chat("claim")
    first = chat.request("POST", json={}).json()
    assert [send(who, "pay", "a") for who in (chat, mint(chat), meg.at(chat))] == [403, 403, 202]
    assert output_of(first) == "pay"
    assert [send(chat, "pay", "b"), send(meg.at(chat), "pay", "a"), send(meg.at(chat), "no", "a")] == [
        403,
        202,
        409,
    ]
    second = chat.request("POST", json={}).json()
    assert send(meg.at(chat), "no", "b") == 202
    assert output_of(second) == "no"
