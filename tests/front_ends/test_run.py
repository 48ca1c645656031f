"""One call that sends and waits, and waiting for a submission that was sent earlier."""

from concurrent.futures import ThreadPoolExecutor

from tests.front_ends.scripts import REFUND, calling
from tests.support import HOLD, Conversation, chat_stream, http, words


def run(conversation, body, status=200, timeout=30, **fields):
    response = conversation.request("POST", f"/run?timeout={timeout}", json={"body": body, **fields})
    assert response.status_code == status, response.text
    return response.json()


def wait(conversation, result):
    return conversation.request("GET", f"/submissions/{result['submissionId']}?wait=30").json()


def test_run_gives_the_reply_and_a_repeat_gives_the_same(conversation, model, tag):
    model.queue(tag, calling("add", {"a": 1, "b": 2}, "Adding."), chat_stream("3."))
    result = run(conversation, f"tag={tag}", idempotencyKey="k")
    expected = {"status": "settled", "outcome": "completed", "text": "Adding.\n\n3."}
    assert result == {"submissionId": result["submissionId"], **expected}
    assert run(conversation, f"tag={tag}", idempotencyKey="k", timeout=0) == result
    assert len(model.requests(tag)) == 2
    assert result.items() < conversation.submission(result).items()
    assert run(conversation, "tokens=1", kind="signal", type="tick")["text"] == words(1)


def test_run_gives_structured_output_and_failures(cluster, conversation, model, tag):
    model.queue(tag, calling("final_result", {"score": 4}))
    assert run(cluster.conversation("judge"), f"tag={tag}")["output"] == {"score": 4}
    failed = run(conversation, "fail=400")
    assert (failed["outcome"], failed["error"]["type"], failed["text"]) == ("failed", "operation_failed", "")


def test_run_takes_a_workflows_input_and_shows_a_right_body_for_a_wrong_one(cluster):
    workflow = cluster.conversation("double")
    first = workflow.request("POST", "/run", json={"input": {"score": 2}}).json()
    edited = workflow.request(
        "POST", f"/submissions/{first['submissionId']}/redo", json={"body": '{"score": 3}'}
    )
    assert (first["output"], wait(workflow, edited.json())["output"]) == ({"score": 4}, {"score": 6})
    assert '"body"' in workflow.request("POST", "/run", json={"message": "Hi"}).json()["error"]["details"]


def test_when_the_time_runs_out_the_work_goes_on_at_the_location(conversation, model, tag):
    model.queue(tag, chat_stream("So far", HOLD, " and more."))
    response = conversation.request("POST", "/run?timeout=0.05", json={"body": f"tag={tag}"})
    assert (response.status_code, response.json()["status"] in ("queued", "running")) == (202, True)
    conversation.wait_for_text("So far")
    assert conversation.submission(response.json())["text"] == "So far"
    with ThreadPoolExecutor() as threads:
        headers = {"Authorization": f"Bearer {conversation.token}"}
        waiting = threads.submit(http.get, response.headers["Location"] + "?wait=30", headers=headers)
        model.release(tag)
        report = waiting.result().json()
    assert (report["outcome"], report["text"], len(report["attempts"])) == (
        "completed",
        "So far and more.",
        1,
    )


def test_run_returns_as_soon_as_a_person_is_needed(conversation):
    asking = run(conversation, REFUND, timeout=600)
    (request,) = asking["approvals"]
    assert (asking["status"], request["input"]) == ("waiting", {"amount": 5})
    behind = run(conversation, "tokens=2", timeout=600, whenBusy="queue")
    assert (behind["status"], behind["approvals"]) == ("queued", [request])
    assert wait(conversation, asking)["approvals"] == [request]
    conversation.request("POST", f"/approvals/{request['toolCallId']}", json={"approved": True})
    assert [wait(conversation, each)["text"] for each in (asking, behind)] == [words(3), words(2)]


def test_a_bad_run_is_refused_and_stores_nothing(conversation):
    good = {"body": "Hello"}
    for query, body in [("?timeout=-1", good), ("?timeout=601", good), ("", []), ("", good | {"kind": []})]:
        assert conversation.request("POST", f"/run{query}", json=body).status_code == 400
    assert conversation.request("GET").status_code == 404


def test_only_staff_are_told_a_failures_cause(conversation):
    failed = run(conversation, "fail=400")
    assert conversation.submission(failed)["cause"]["status"] == 400
    token = conversation.request("POST", "/tokens", json={"access": "write"}).json()["token"]
    assert "cause" not in Conversation(conversation.url, token=token).submission(failed)
