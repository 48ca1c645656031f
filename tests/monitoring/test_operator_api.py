"""The operator's API over a running deployment."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from flue_api.routes.operator import models
from tests.monitoring.operating import ADD, REFUND, Admin
from tests.support import until, words

PICTURE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"\x89PNG...").decode()}


def checked(model, body):
    """`body`, provided that it is exactly what the OpenAPI document promises."""
    parsed = model.model_validate_json(json.dumps(body), extra="ignore")
    assert parsed.model_dump(by_alias=True, exclude_unset=True).keys() == body.keys()
    return body


def ids(page):
    return [each["submissionId"] for each in checked(models.SubmissionPage, page)["submissions"]]


def test_a_credential_is_told_who_it_is_and_which_agents_exist(operator, tenant):
    me = checked(models.Identity, operator.get("me"))
    assert (me["operator"], me["flowerUrl"]) == (True, "http://127.0.0.1:5555")
    agents = {each["name"]: (each["hasModel"], each["parents"]) for each in me["agents"]}
    assert (agents["helper"], agents["board"]) == ((True, ["clerk"]), (False, []))
    me = tenant.get("me")
    assert (me["operator"], me["tenant"], "flowerUrl" in me) == (False, tenant.name, False)


def test_a_tenant_sees_only_itself_and_the_operator_sees_all(operator, tenant, new_tenant):
    other, chat = new_tenant(), tenant.chat()
    receipt = chat.send(REFUND)
    tenant.held_up_by("approval", receipt)
    one, uid = f"submissions/{receipt['submissionId']}", receipt["uid"]
    for listed in ("instances", "submissions", "approvals"):
        assert [each["uid"] for each in tenant.get(listed)[listed]] == [uid]
        assert uid in [each["uid"] for each in operator.get(listed)[listed]]
        assert other.get(listed)[listed] == operator.get(listed, tenant=other.name)[listed] == []
        assert other.request("GET", listed, params={"tenant": tenant.name}).status_code == 403
    assert other.get("instances", search=uid)["instances"] == []
    assert ids(other.get("submissions", instance=uid)) == []
    assert (tenant.get("overview")["approvals"], other.get("overview")["approvals"]) == (1, 0)
    for path in (one, f"instances/{uid}", f"instances/{uid}/tree", f"instances/{uid}/export"):
        assert [each.request("GET", path).status_code for each in (tenant, operator, other)] == [
            200,
            200,
            404,
        ]
    other.post(f"{one}/abort", 404)
    other.post(f"{one}/retry", 404)
    assert tenant.request("GET", "workers").status_code == 403

    browser = Admin(tenant.url, chat.request("POST", "/tokens", json={"access": "write"}).json()["token"])
    for path in ("me", "overview", "usage", "workers", "approvals", "instances", "submissions", one):
        assert browser.request("GET", path).status_code == 403
    browser.post(f"{one}/abort", 403)

    assert tenant.post(f"{one}/abort") == {"aborted": True}
    assert chat.wait(receipt)["outcome"] == "aborted"
    assert tenant.post(f"{one}/abort") == {"aborted": False}


def test_a_listed_approval_can_be_answered_where_it_says(tenant):
    chat = tenant.chat()
    receipt = chat.send(REFUND)
    (asked,) = until(lambda: checked(models.ApprovalPage, tenant.get("approvals"))["approvals"])
    assert (asked["toolName"], asked["input"]) == ("refund", {"amount": 5})
    assert chat.url.endswith(asked["path"])
    chat.request("POST", f"/approvals/{asked['toolCallId']}", json={"approved": True})
    assert chat.wait(receipt)["outcome"] == "completed"
    assert tenant.get("approvals") == {"approvals": []}
    asking, resumed = tenant.submission(receipt)["attempts"]
    assert asking["reason"] == "waiting"
    assert [(each["kind"], each["status"]) for each in resumed["spans"]] == [
        ("tool", "completed"),
        ("model", "completed"),
    ]


def test_each_reason_for_waiting_is_told_apart(operator, new_tenant, model, tag):
    first, second, third = new_tenant(), new_tenant(), new_tenant()
    held, sent = f"hold=1 tag={tag}", []

    def send(tenant, chat, *, running=None):
        sent.append((chat, chat.send(held)))
        if running:
            model.wait_until_held(tag, running)
            assert "holdup" not in tenant.submission(sent[-1][1])
        return sent[-1][1]

    unserved = first.chat("unserved")
    assert "'elsewhere'" in first.held_up_by("no_worker", unserved.send("hello"))["message"]
    unserved.abort()
    busy = first.chat("single")
    head = send(first, busy, running=1)
    behind = busy.send("next", whenBusy="queue")
    assert first.held_up_by("behind", behind)["submissionIds"] == [head["submissionId"]]
    second.held_up_by("agent_cap", send(second, second.chat("single")))
    send(first, first.chat(), running=2)
    first.held_up_by("tenant_cap", send(first, first.chat()))
    send(third, third.chat(), running=3)
    send(third, third.chat(), running=4)
    second.held_up_by("slots_busy", send(second, second.chat()))

    (worker,) = checked(models.Workers, operator.get("workers"))["workers"]
    assert (worker["slots"], worker["slotsInUse"], "unserved" in worker["agents"]) == (4, 4, False)
    now = first.get("overview")
    assert (now["queued"], now["running"], now["series"][-1]["backlog"] >= 2) == (2, 2, True)
    assert [len(ids(first.get("submissions", status=each))) for each in ("queued", "running")] == [2, 2]
    assert len(first.get("instances", status="queued")["instances"]) == 1
    model.release(tag)
    for chat, receipt in [*sent, (busy, behind)]:
        assert chat.wait(receipt)["outcome"] == "completed"


def test_a_parent_is_said_to_wait_for_its_children(tenant, model, tag):
    chat = tenant.chat()
    task = json.dumps({"agent": "helper", "task": f"hold=1 tag={tag}"}, separators=(",", ":"))
    receipt = chat.send("tool=delegate:" + task.replace(" ", "\\u0020").replace("=", "\\u003d"))
    (child,) = tenant.held_up_by("children", receipt)["submissionIds"]
    assert tenant.get(f"submissions/{child}")["parentSubmissionId"] == receipt["submissionId"]
    model.release(tag)
    assert chat.wait(receipt)["outcome"] == "completed"
    detail = tenant.submission(receipt)
    assert detail["totalUsage"]["requests"] == detail["usage"]["requests"] + 1


def test_a_retry_sends_the_same_message_once_however_often_it_is_asked_for(tenant, tag):
    chat, body = tenant.chat(), f"fail=400:1 tag={tag}"
    failed = chat.send(body, attachments=[PICTURE])
    assert chat.wait(failed)["outcome"] == "failed"
    with ThreadPoolExecutor(4) as threads:
        path = f"submissions/{failed['submissionId']}/retry"
        answers = list(threads.map(lambda _: tenant.post(path, 202), range(4)))
    assert sorted(each["deduplicated"] for each in answers) == [False, True, True, True]
    (retry,) = {each["submissionId"] for each in answers}
    assert chat.wait(retry)["outcome"] == "completed"
    (listed,) = tenant.get("submissions", outcome="failed")["submissions"]
    assert (listed["retriedBySubmissionId"], listed["error"]["type"]) == (retry, "operation_failed")
    assert ids(tenant.get("submissions")) == [retry, failed["submissionId"]]
    assert tenant.post(f"submissions/{retry}/retry", 409)["error"]["type"] == "retry_conflict"

    exported = checked(models.Export, tenant.get(f"instances/{failed['uid']}/export"))
    texts = [message["parts"][0]["text"] for message in exported["messages"]]
    assert texts == [body, body, words(3)]
    assert [each["data"] for each in exported["attachments"]] == [PICTURE["data"]] * 2


def test_an_instance_shows_its_state_schedules_and_subtree(tenant):
    chat = tenant.chat()
    receipt = chat.send("tool=plan:{}", initialData={"plan": "gold"})
    chat.wait(receipt)
    detail = checked(models.InstanceDetail, tenant.get(f"instances/{receipt['uid']}"))
    assert (detail["state"], detail["initialData"]) == ({"planned": True}, {"plan": "gold"})
    assert (detail["status"], detail["lastOutcome"], detail["sockets"]) == ("idle", "completed", 0)
    assert [(each["callback"], each["payload"]) for each in detail["schedules"]] == [
        ("remind", {"about": "tea"})
    ]
    top, child = checked(models.Tree, tenant.get(f"instances/{receipt['uid']}/tree"))["instances"]
    assert (child["name"], child["parentUid"]) == ("first", top["uid"])
    assert [each["uid"] for each in tenant.get("instances", roots=True)["instances"]] == [top["uid"]]
    gated = tenant.request("GET", f"instances/{child['uid']}/export", headers={"x-closed": "yes"})
    assert gated.status_code == 403


def test_the_timeline_the_overview_and_the_usage_agree_with_the_submission(tenant):
    chat = tenant.chat()
    receipt = chat.send(ADD)
    chat.wait(receipt)
    chat.ask("Something later, which is no part of the first timeline.")
    detail, report = checked(models.SubmissionDetail, tenant.submission(receipt)), chat.submission(receipt)
    (attempt,) = detail["attempts"]
    assert [each["kind"] for each in attempt["spans"]] == ["model", "tool", "model"]
    assert {each["status"] for each in attempt["spans"]} == {"completed"}
    times = [each[edge] for each in attempt["spans"] for edge in ("startedAt", "endedAt")]
    assert times == sorted(times)
    assert (attempt["taskId"], attempt["usage"]) == (report["attempts"][0]["taskId"], report["usage"])
    series = checked(models.Overview, tenant.get("overview", window=600))["series"]
    assert [sum(point[name] for point in series) for name in ("admitted", "completed", "failed")] == [2, 2, 0]
    spent = checked(models.TenantUsage, tenant.get("usage"))["total"]
    assert spent["totalTokens"] == chat.request("GET", "/usage").json()["totalTokens"] > 0


@pytest.mark.parametrize(
    "path",
    [
        "instances?limit=0",
        "instances?search=%00",
        "submissions?status=odd",
        "submissions/%00",
        "usage?tenant=%20",
    ],
)
def test_bad_input_is_refused(operator, path):
    assert operator.request("GET", path).status_code == 400
