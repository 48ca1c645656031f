"""The operator's API over a running deployment."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from flue_api.routes.operator import models
from tests.monitoring.operating import ADD, REFUND, Admin
from tests.support import query, until, words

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
    assert [asking["spans"][-1][field] for field in ("kind", "name", "status")] == [
        "wait",
        "refund",
        "approved",
    ]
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
    (span,) = [each for each in detail["attempts"][0]["spans"] if each["name"] == "delegate"]
    assert (span["status"], span["child"]["submissionId"]) == ("completed", child)
    assert span["endedAt"] == tenant.get(f"submissions/{child}")["settledAt"]
    gated = tenant.request("GET", f"submissions/{receipt['submissionId']}", {"x-closed": "yes"})
    assert (gated.status_code, child in gated.text) == (200, False)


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
    assert texts == [body, words(3)]
    assert [(each["parts"][0]["text"], each["replacedBy"]) for each in exported["replaced"]] == [
        (body, retry)
    ]
    assert [each["data"] for each in exported["attachments"]] == [PICTURE["data"]]
    assert [each["kind"] for each in exported["modelMessages"]] == ["request", "response"]
    assert [each["id"] for each in exported["submissions"]] == [failed["submissionId"], retry]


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


def test_no_list_shows_a_child_to_a_caller_whom_its_parents_gate_refuses(operator, tenant):
    parent, closed = tenant.chat(), {"x-closed": "yes"}
    parent.ask("tool=plan:{}")
    child = parent.child("helper", "first")
    failed = child.wait(child.send("confidential fail=400"))
    tenant.held_up_by("approval", child.send(f"confidential {REFUND}"))
    (root,) = tenant.get("instances", roots=True)["instances"]
    lists = ["instances", "submissions", "approvals", "failures", f"instances/{root['uid']}/tree"]
    for path in [*lists, "instances?search=confidential", "submissions?search=confidential&limit=1"]:
        for viewer, headers, is_shown in (
            (tenant, {}, True),
            (tenant, closed, False),
            (operator, closed, True),
        ):
            answer = viewer.request("GET", path, headers | {"Flue-Tenant": tenant.name}).raise_for_status()
            assert ("/sub/helper/first" in answer.text) == is_shown, path
            assert is_shown or "nextCursor" not in answer.text
    for verb in ("retry", "dismiss"):
        chosen = {"submissionIds": [failed["submissionId"]]}
        assert tenant.post(f"failures/{verb}", json=chosen, headers=closed)["done"] == []
    child.abort()


def test_failures_are_grouped_by_cause_and_retried_or_dismissed_together(tenant, new_tenant, tag):
    def fail(text):
        chat = tenant.chat()
        return chat.wait(chat.send(text))["submissionId"]

    refused = [fail(f"fail=400:3 tag={tag}") for _ in range(3)]
    unauthorised = [fail("fail=401") for _ in range(2)]
    groups = checked(models.FailureGroups, tenant.get("failures"))["groups"]
    assert [group["submissionIds"] for group in groups] == [unauthorised[::-1], refused[::-1]]

    stranger = new_tenant()
    assert stranger.get("failures")["groups"] == []
    for verb in ("retry", "dismiss"):
        answer = stranger.post(f"failures/{verb}", json={"submissionIds": refused})
        assert [each["error"]["type"] for each in answer["refused"]] == ["submission_not_found"] * 3

    for _ in range(2):
        answer = tenant.post("failures/retry", json={"submissionIds": [*refused[::-1], "sub_gone"]})
        assert checked(models.FailuresHandled, answer)["done"] == refused
        assert [each["submissionId"] for each in answer["refused"]] == ["sub_gone"]
    until(lambda: len(ids(tenant.get("submissions", outcome="completed"))) == 3)
    assert len(ids(tenant.get("submissions"))) == 8

    completed = ids(tenant.get("submissions", outcome="completed"))[0]
    answer = tenant.post("failures/dismiss", json={"submissionIds": [*unauthorised, completed]})
    assert (answer["done"], answer["refused"][0]["error"]["type"]) == (unauthorised, "dismiss_conflict")
    assert tenant.get("failures")["groups"] == []
    assert tenant.get(f"submissions/{unauthorised[0]}")["dismissedAt"]


def test_requests_that_need_a_person_are_listed_oldest_first(cluster, tenant):
    chats = [tenant.chat() for _ in range(3)]
    for chat in chats:
        tenant.held_up_by("approval", chat.send(REFUND))
    first = tenant.get("approvals", limit=2)
    listed = first["approvals"] + tenant.get("approvals", cursor=first["nextCursor"])["approvals"]
    assert [tenant.url + each["path"] for each in listed] == [chat.url for chat in chats]
    query(
        cluster.database_url, f"UPDATE flue_waits SET kind = 'client' WHERE id = '{listed[0]['requestId']}'"
    )
    assert len(tenant.get("approvals")["approvals"]) == tenant.get("overview")["approvals"] == 2
    for chat in chats:
        chat.abort()


def test_a_callback_has_a_timeline_and_is_not_counted_as_a_message(tenant):
    chat = tenant.chat()
    chat.ask('tool=order:{"item":"tea"}')
    (group,) = until(lambda: tenant.get("failures")["groups"])
    (listed,) = tenant.get("submissions", kind="callback")["submissions"]
    assert (listed["kind"], listed["preview"], [listed["submissionId"]]) == (
        "callback",
        "restock",
        group["retryableIds"],
    )
    assert ids(tenant.get("submissions", kind="callback", instance=listed["uid"])) == group["submissionIds"]
    ((step,),) = [
        each["spans"] for each in checked(models.SubmissionDetail, tenant.submission(listed))["attempts"]
    ]
    assert (step["kind"], step["name"], step["result"]) == ("step", "count", {"left": 3})

    assert [each["kind"] for each in tenant.get("submissions")["submissions"]] == ["message"]
    series = tenant.get("overview")["series"]
    assert [sum(point[name] for point in series) for name in ("admitted", "completed", "failed")] == [1, 1, 0]


def test_the_operator_sees_what_every_tenant_has_spent(operator, tenant, new_tenant):
    before, other = operator.get("usage")["total"]["requests"], new_tenant()
    for each in (tenant, other):
        each.chat().ask("hello")
    everyone = checked(models.TenantUsage, operator.get("usage"))
    assert (everyone["total"]["requests"], "tenant" in everyone) == (before + 2, False)
    assert operator.get("usage", tenant=tenant.name) == tenant.get("usage") != everyone
    assert {tenant.name, other.name} <= set(checked(models.Tenants, operator.get("tenants"))["tenants"])
    assert tenant.get("tenants")["tenants"] == [tenant.name]


@pytest.mark.parametrize(
    "path",
    [
        "instances?limit=0",
        "instances?cursor=nonsense",
        "instances?search=%00",
        "submissions?status=odd",
        "submissions/%00",
        "usage?tenant=%20",
    ],
)
def test_bad_input_is_refused(operator, path):
    assert operator.request("GET", path).status_code == 400


def test_the_timeline_has_each_request_with_what_it_sent_and_why_it_failed(tenant, tag):
    chat = tenant.chat()
    chat.ask("An earlier message")
    receipt = chat.send(f"fail=503:1 cut=1:2 tag={tag}")
    chat.wait(receipt)
    detail = checked(models.SubmissionDetail, tenant.submission(receipt))
    refused, dropped, answered = [span for attempt in detail["attempts"] for span in attempt["spans"]]
    assert [(each["request"], each["status"]) for each in (refused, dropped, answered)] == [
        (0, "failed"),
        (1, "failed"),
        (2, "completed"),
    ]
    assert (refused["cause"]["status"], refused["name"], "firstTokenAt" in refused) == (503, "gpt-4o", False)
    assert dropped["firstTokenAt"] <= dropped["endedAt"] <= dropped["retryAt"]

    path = f"submissions/{receipt['submissionId']}/requests"
    sent = checked(models.SentRequest, tenant.get(f"{path}/0"))
    said = [part["content"] for message in sent["messages"] for part in message["parts"]]
    assert said == ["An earlier message", words(3), f"fail=503:1 cut=1:2 tag={tag}"]
    assert "refund" in [tool["name"] for tool in sent["tools"]]
    chat.ask("A later message")
    assert tenant.request("GET", f"{path}/3").status_code == 404


def test_a_cause_is_shown_to_the_tenant_and_never_to_its_user(tenant):
    chat, as_user = tenant.chat(), {"Flue-Subject": "ada"}
    receipt = chat.request("POST", json={"kind": "user", "body": "fail=401"}, headers=as_user).json()
    chat.wait(receipt)
    (group,) = tenant.get("failures")["groups"]
    assert (group["cause"]["status"], group["cause"]["model"]) == (401, "gpt-4o")
    assert tenant.submission(receipt)["cause"] == group["cause"]
    one = f"submissions/{receipt['submissionId']}"
    for path in ("failures", one, f"{one}/requests/0", f"instances/{receipt['uid']}/export"):
        assert tenant.request("GET", path, as_user).status_code == 403
