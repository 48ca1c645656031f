"""Calls that wait for a person or for an outside result."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from tests.builders.helpers import (
    answer,
    asked,
    effects,
    outcome,
    replace_worker,
    requests_of,
    shown_to,
    tool,
)
from tests.support import query, until, words


def parked(cluster, body, agent="clerk", count=1):
    chat = cluster.conversation(agent)
    return chat, chat.send(body), *asked(chat, count)


def test_a_parked_reply_holds_no_worker_and_runs_its_tool_once_approved(cluster):
    chat, receipt, request = parked(cluster, f"{tool('note', text='hi')} {tool('refund', amount=5)}")
    assert (request["toolName"], request["input"], request["kind"]) == ("refund", {"amount": 5}, "approval")
    report = chat.submission(receipt)
    assert (report["status"], report["attempts"][0]["reason"], "deadline" in report) == (
        "waiting",
        "waiting",
        False,
    )
    assert effects(cluster, chat) == ["hi"]
    assert answer(chat, request).status_code == 200
    assert outcome(chat, receipt) == "completed"
    assert (effects(cluster, chat), chat.text(), requests_of(chat)) == (["hi", "refund 5"], words(3), [])


def test_each_call_of_a_batch_is_approved_edited_or_denied(cluster, model, tag):
    calls = [tool("refund", amount=1), tool("refund", amount=2), tool("transfer", amount=300)]
    chat, receipt, *requests = parked(cluster, f"{' '.join(calls)} tag={tag}", count=3)
    by_amount = {request["input"]["amount"]: request for request in requests}
    assert [request["input"]["amount"] for request in requests] == [1, 2, 300]
    answer(chat, by_amount[1], False, reason="Too late.")
    answer(chat, by_amount[2], input={"amount": 20})
    assert (chat.submission(receipt)["status"], requests_of(chat)) == ("waiting", [by_amount[300]])
    answer(chat, by_amount[300])
    assert outcome(chat, receipt) == "completed"
    assert sorted(effects(cluster, chat)) == ["refund 20", "transfer 300"]
    assert any("Too late." in result for result in shown_to(model, tag, "tool"))
    assert [part["state"] for part in chat.tools()] == [
        "output-error",
        "output-available",
        "output-available",
    ]


def test_an_edited_call_that_then_waits_for_a_result_shows_what_it_ran_with(cluster):
    chat, receipt, request = parked(cluster, tool("book", seats=8))
    answer(chat, request, input={"seats": 5})
    (request,) = asked(chat)
    assert (request["kind"], request["input"]) == ("result", {"seats": 5})
    answer(chat, request, result="Row F.")
    assert outcome(chat, receipt) == "completed"
    assert (effects(cluster, chat), chat.tools()[0]["output"]) == (["book 5"], "Row F.")


def test_an_answer_covers_one_call_only(cluster):
    chat, receipt, first = parked(cluster, f"{tool('refund', amount=5)} rounds=2")
    answer(chat, first)
    (second,) = asked(chat)
    assert effects(cluster, chat) == ["refund 5"]
    answer(chat, second, False)
    assert (outcome(chat, receipt), effects(cluster, chat)) == ("completed", ["refund 5"])


def test_a_bad_answer_is_refused_and_leaves_the_request_open(cluster):
    chat, _, request = parked(cluster, tool("refund", amount=5))
    other, _, outside = parked(cluster, tool("survey"))
    assert answer(chat, {"toolCallId": "nobody"}).status_code == 404
    assert answer(chat, {"toolCallId": "%00"}).status_code == 400
    assert answer(chat, request, "yes").status_code == 400
    assert answer(chat, request, result="done").status_code == 400
    assert answer(chat, request, inputs={"amount": 1}).status_code == 400
    assert answer(other, outside).status_code == 400
    assert answer(other, outside, input={}, result=1).status_code == 400
    assert (requests_of(chat), requests_of(other)) == ([request], [outside])


def test_of_two_racing_answers_one_wins(cluster):
    for _ in range(3):
        chat, receipt, request = parked(cluster, tool("refund", amount=5))
        with ThreadPoolExecutor() as threads:
            yes, no = threads.map(answer, [chat] * 2, [request] * 2, [True, False])
        assert sorted([yes.status_code, no.status_code]) == [200, 409]
        assert outcome(chat, receipt) == "completed"
        assert effects(cluster, chat) == ["refund 5"] * yes.is_success
        assert answer(chat, request, yes.is_success).status_code == 200


def test_an_answer_racing_an_abort_runs_the_tool_at_most_once(cluster):
    for _ in range(3):
        chat, receipt, request = parked(cluster, f"{tool('refund', amount=5)} hold=3")
        with ThreadPoolExecutor() as threads:
            answered, aborted = threads.submit(answer, chat, request), threads.submit(chat.abort)
        assert (aborted.result(), outcome(chat, receipt)) == (True, "submission_aborted")
        assert chat.ask("tokens=2") == words(2)
        assert len(effects(cluster, chat)) <= answered.result().is_success


def test_an_abort_withdraws_the_request(cluster):
    chat, receipt, request = parked(cluster, tool("refund", amount=5))
    assert chat.abort()
    assert (outcome(chat, receipt), answer(chat, request).status_code) == ("submission_aborted", 409)
    assert (chat.parts("data-approvals")[0]["data"], chat.tools()[0]["state"]) == ([], "output-error")
    assert (chat.ask("tokens=2"), effects(cluster, chat)) == (words(2), [])


def test_a_request_expires_as_a_denial_and_waiting_spends_none_of_the_deadline(cluster):
    chat, receipt, request = parked(cluster, tool("refund", amount=5), "hasty")
    asked_at, expires_at = (datetime.fromisoformat(request[key]) for key in ("askedAt", "expiresAt"))
    assert round((expires_at - asked_at).total_seconds()) == 3600
    # An hour passes for this submission alone, which is six times its timeout.
    query(
        cluster.database_url,
        f"""WITH aged AS (
            UPDATE flue_submissions SET admitted_at = admitted_at - 3600, ready_at = ready_at - 3600
            WHERE id = '{receipt["submissionId"]}' RETURNING id)
        UPDATE flue_waits SET asked_at = asked_at - 3600, expires_at = expires_at - 3600,
            due_at = due_at - 3600
        WHERE submission_id IN (SELECT id FROM aged)""",
    )
    assert outcome(chat, receipt) == "completed"
    assert "expired" in chat.tools()[0]["errorText"]
    assert (answer(chat, request).status_code, effects(cluster, chat)) == (409, [])


def test_a_message_sent_meanwhile_joins_after_the_answer(cluster, model, tag):
    chat, receipt, request = parked(cluster, f"{tool('refund', amount=5)} tag={tag}")
    later = chat.send("Thanks.")
    answer(chat, request)
    assert chat.wait(later)["answeredBySubmissionId"] == receipt["submissionId"]
    assert shown_to(model, tag)[-2:] == ["refund 5", "Thanks."]


def test_waits_of_every_kind_survive_their_worker(cluster):
    task = tool("delegate", agent="clerk", task=tool("refund", amount=7))
    root, root_receipt, nested = parked(cluster, tool("delegate", agent="boss", task=task), "boss")
    outside, outside_receipt, survey = parked(cluster, tool("survey"))
    unsafe, unsafe_receipt, request = parked(cluster, tool("refund", amount=5, hang=True))
    answer(unsafe, request)
    safe, safe_receipt, request = parked(cluster, tool("credit", amount=5))
    answer(safe, request, input={"amount": 4})
    until(lambda: effects(cluster, unsafe) and effects(cluster, safe))
    until(lambda: [part["data"] for part in root.parts("data-approvals")] == [[nested]])
    replace_worker(cluster)

    assert nested["path"].count("/sub/") == 2
    assert answer(root, nested).status_code == 200
    assert answer(outside, survey, result={"stars": 4}).status_code == 200
    assert (outcome(root, root_receipt), effects(cluster, root)) == ("completed", ["refund 7"])
    assert root.parts("data-approvals")[0]["data"] == []
    assert (outcome(outside, outside_receipt), effects(cluster, outside)) == ("completed", ["survey"])
    assert outside.tools()[0]["output"] == {"stars": 4}
    assert (outcome(unsafe, unsafe_receipt), effects(cluster, unsafe)) == ("completed", ["refund 5"])
    assert "interrupted" in unsafe.tools()[0]["errorText"]
    assert (outcome(safe, safe_receipt), effects(cluster, safe)) == ("completed", ["credit 4"] * 2)


def test_a_person_rules_on_a_call_that_was_cut_off(cluster):
    rerun, happened, dropped = chats = [cluster.conversation("clerk") for _ in range(3)]
    receipts = [chat.send(tool("email")) for chat in chats]
    until(lambda: all(effects(cluster, chat) for chat in chats))
    replace_worker(cluster)
    assert [asked(chat)[0]["kind"] for chat in chats] == ["interrupted"] * 3
    # Both at once could mean "it happened", and must not send the email again.
    assert answer(happened, asked(happened)[0], True, result="It was sent.").status_code == 400
    answer(rerun, asked(rerun)[0])
    answer(happened, asked(happened)[0], False, result="It was sent.")
    answer(dropped, asked(dropped)[0], False, reason="Leave it.")
    assert list(map(outcome, chats, receipts)) == ["completed"] * 3
    assert [len(effects(cluster, chat)) for chat in chats] == [2, 1, 1]
    assert happened.tools()[0]["output"] == "It was sent."
    assert "Leave it." in dropped.tools()[0]["errorText"]


def test_flues_own_client_renders_a_parked_conversation(cluster):
    script, chat = Path(__file__).with_name("parked.mjs"), cluster.conversation("clerk")
    command = ["node", script, chat.url, tool("refund", amount=5)]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=90).stdout)
    call, approvals = seen["parked"]
    assert (call["state"], approvals["data"][0]["toolCallId"]) == ("input-available", call["toolCallId"])
    assert seen["stored"] == seen["parked"]
    assert (seen["settled"], seen["text"]) == (chat.parts(), words(3))
