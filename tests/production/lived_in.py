"""A ledger with one of everything in it, and the check that a deployment has opened it whole."""

import json
import secrets

from tests.production.deployment import (
    ATTACHMENT,
    PICTURE,
    REFUND,
    STOCK,
    Tenant,
    attachment_id,
    bearer,
    open_approval,
    open_socket,
)
from tests.support import Conversation, http, until, words
from tests.support.waiting import PATIENCE

TEXT = "Grüße 🌍 'quoted' \\ back\nslash \0"


def populate(cluster, model):
    """Leave the cluster with no worker and with work unfinished. Return what `check_whole` needs, as JSON."""
    tenant, dismissed, tag = Tenant(cluster, "acme"), Tenant(cluster, "acme"), secrets.token_hex(6)
    dismissed.revoke()
    done, parked, cut = (tenant.conversation(name=name) for name in ("done", "parked", "cut"))
    done.ask(f"{TEXT} {STOCK}", attachments=[ATTACHMENT], idempotencyKey="first")
    done.wait(done.send("fail=400"))
    done.child("branch", "north").ask("hello")
    waiting = parked.send(REFUND)
    open_approval(parked)
    interrupted = cut.send(f"tokens=6 hold=3:1 tag={tag}")
    cut.wait_for_text("w2")
    queued = cut.send("tokens=8", whenBusy="queue")
    for worker in cluster.workers:
        worker.kill()
    with open_socket(parked.url, bearer(tenant.key)) as socket:
        socket.send(json.dumps({"type": "rpc", "id": "1", "method": "remind_now", "args": []}))
        until(lambda: json.loads(socket.recv(PATIENCE)).get("success"))

    paths = [f"/agents/shop/done{rest}" for rest in ("", "/children", "/usage", "/sub/branch/north")]
    paths += ["/agents/shop/done?view=updates&offset=-1", "/agents/shop/parked/approvals"]
    return {
        "key": tenant.key,
        "revoked_key": dismissed.key,
        "tag": tag,
        "unfinished": [each["submissionId"] for each in (waiting, interrupted, queued)],
        "answers": {path: _get(cluster, tenant.key, path) for path in paths},
    }


def check_whole(cluster, model, record):
    key, (waiting, interrupted, queued) = record["key"], record["unfinished"]
    done, parked, cut = (
        Conversation.at(cluster.url, "shop", name, token=key) for name in ("done", "parked", "cut")
    )
    model.release(record["tag"])

    for path, answer in record["answers"].items():
        assert _shaped_like(answer, _get(cluster, key, path)) == answer
    assert done.request("GET", f"/attachments/{attachment_id(done)}").content == PICTURE
    assert done.send(f"{TEXT} {STOCK}", attachments=[ATTACHMENT], idempotencyKey="first")["deduplicated"]
    assert http.get(done.url, headers=bearer(record["revoked_key"])).status_code == 401
    uids = {each["path"]: each["uid"] for each in _get(cluster, key, "/admin/instances")["instances"]}

    def contents(name):
        return _get(cluster, key, f"/admin/instances/{uids[f'/agents/shop/{name}']}")

    assert contents("done")["state"] == {"items": ["tea"]}
    assert [each["payload"] for each in contents("done")["schedules"]] == ["tea"]

    until(lambda: contents("parked")["state"].get("reminded") == "now", "the due schedule to fire")
    assert parked.request("POST", f"/approvals/{open_approval(parked)}", json={"approved": True}).is_success
    assert parked.wait(waiting)["outcome"] == "completed"
    assert parked.tools()[0]["output"] == "refunded 5"
    assert [cut.wait(each)["outcome"] for each in (interrupted, queued)] == ["completed"] * 2
    assert (cut.text(interrupted), cut.text(queued)) == (words(6), words(8))

    tag = secrets.token_hex(6)
    done.ask(f"tag={tag}")
    cached = json.dumps(model.calls(tag)["last_messages"])
    assert json.dumps(TEXT)[1:-1] in cached and "stocked" in cached and ATTACHMENT["data"] in cached


def _get(cluster, key, path):
    response = http.get(cluster.url + path, headers=bearer(key))
    assert response.status_code == 200, response.text
    return response.json()


def _shaped_like(old, new):
    """`new` without the fields that a later release has added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _shaped_like(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(_shaped_like, old, new))
    return new
