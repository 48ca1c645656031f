"""Keys, browser tokens and a team's own login: what each allows, and for how long."""

import base64
import json
import re
import time

import pytest

from tests.production import deployment
from tests.production.deployment import (
    ATTACHMENT,
    PICTURE,
    REFUND,
    STOCK,
    Tenant,
    attachment_id,
    bearer,
    browser_token,
    event_stream,
    open_approval,
    open_socket,
    until_closed,
)
from tests.support import Conversation, http, query, until
from tests.support.waiting import PATIENCE

APP, TOKEN = deployment.APP, deployment.TOKEN
LAPSED = 3000
SITE = "https://shop.example.com"


@pytest.fixture
def tenant(module_cluster):
    return Tenant(module_cluster)


@pytest.fixture
def chat(tenant):
    chat = tenant.conversation()
    chat.ask("hello", attachments=[ATTACHMENT])
    return chat


def test_two_tenants_at_one_url_share_nothing(module_cluster, tenant):
    ours, theirs = tenant.conversation(name="same"), Tenant(module_cluster).conversation(name="same")
    first = ours.send(f"ours {STOCK}", idempotencyKey="k", attachments=[ATTACHMENT])
    second = theirs.send("theirs", idempotencyKey="k")
    assert first["uid"] != second["uid"] and "deduplicated" not in second
    ours.wait(first), theirs.wait(second)
    parked = ours.send(REFUND)
    call = open_approval(ours)

    assert "ours" not in json.dumps([theirs.history(), theirs.updates()])
    assert theirs.request("GET", "/children").json() == {"children": []}
    assert theirs.request("GET", f"/attachments/{attachment_id(ours)}").status_code == 404
    assert theirs.request("GET", f"/submissions/{first['submissionId']}").status_code == 404
    assert theirs.request("POST", f"/submissions/{parked['submissionId']}/abort").status_code == 404
    assert theirs.request("POST", f"/approvals/{call}", json={"approved": True}).status_code == 404
    assert theirs.post("x", uid=first["uid"]).status_code == 404
    assert theirs.request("DELETE").json() == {"deleted": True}
    assert ours.submission(parked)["status"] == "waiting"


def test_another_tenants_cursor_shows_nothing_of_theirs(module_cluster, tenant):
    rival = Tenant(module_cluster)
    ours, theirs = tenant.conversation(name="same"), rival.conversation(name="same")
    ours.ask("ours"), theirs.ask("theirs"), ours.ask("ours"), tenant.conversation().ask("ours")
    before = ours.history(limit=1)["before"]
    assert "ours" in json.dumps(ours.history(before=before))
    assert "ours" not in theirs.request("GET", params={"before": before}).text

    for listing in (f"{module_cluster.url}/admin/instances", f"{module_cluster.url}/admin/submissions"):
        cursor = http.get(listing, params={"limit": 1}, headers=bearer(tenant.key)).json()["nextCursor"]
        assert tenant.name in http.get(listing, params={"cursor": cursor}, headers=bearer(tenant.key)).text
        assert tenant.name not in http.get(listing, params={"cursor": cursor}, headers=bearer(rival.key)).text


def test_the_operator_chooses_a_tenant(tenant, chat):
    operator = Conversation(chat.url, token=TOKEN)
    assert operator.request("GET").status_code == 404
    assert operator.request("GET", headers={"Flue-Tenant": tenant.name}).json() == chat.history()
    assert operator.request("GET", headers={"Flue-Tenant": "no spaces"}).status_code == 400


def test_a_browser_token_reaches_its_subtree_and_no_further(tenant, chat):
    browser = Conversation(chat.url, token=browser_token(chat, "write")["token"])
    assert browser.ask("hello") and browser.child("branch", "south").ask("hello")
    assert Conversation(chat.url + "-longer", token=browser.token).post("x").status_code == 403
    assert browser.request("POST", "/fork").status_code == 403
    assert browser.request("POST", "/tokens").status_code == 403


def test_only_a_browser_token_may_travel_in_an_http_url(tenant, chat):
    url = f"{chat.url}/attachments/{attachment_id(chat)}"
    assert http.get(url, params={"token": browser_token(chat)["token"]}).content == PICTURE
    assert http.get(url, params={"token": tenant.key}).status_code == 401


def test_a_read_only_socket_changes_and_creates_nothing(tenant, chat):
    with open_socket(f"{chat.url}?token={browser_token(chat)['token']}") as socket:
        socket.send(json.dumps({"type": "cf_agent_state", "state": {"items": ["forged"]}}))
        until(lambda: json.loads(socket.recv(PATIENCE))["type"] == "cf_agent_state_error")
    with open_socket(chat.url, bearer(tenant.key)) as socket:
        assert "forged" not in socket.recv(PATIENCE) + socket.recv(PATIENCE)
    unborn = tenant.conversation()
    with open_socket(f"{unborn.url}?token={browser_token(unborn)['token']}") as socket:
        assert until_closed(socket) == (4404, [])
    assert unborn.request("GET").status_code == 404


@pytest.mark.parametrize("cause", ["key revoked", "token revoked", "its issuer revoked", "token expired"])
def test_a_lapsed_credential_ends_its_streams_and_sockets(module_cluster, tenant, chat, cause):
    token, spare = browser_token(chat), Tenant(module_cluster, tenant.name)
    headers = bearer(tenant.key if cause == "key revoked" else token["token"])
    with (
        event_stream(chat.url, headers) as lines,
        open_socket(chat.url, headers) as socket,
        event_stream(chat.url, bearer(spare.key)) as unaffected,
    ):
        socket.recv(PATIENCE)
        if cause == "token expired":
            expire = f"UPDATE flue_api_keys SET expires_at = flue_now() WHERE id = '{token['id']}'"
            query(module_cluster.database_url, expire)
        else:
            tenant.revoke(token["id"] if cause == "token revoked" else None)
        assert until_closed(socket)[0] == LAPSED
        list(lines)
        assert http.get(chat.url, headers=headers).status_code == 401
        Conversation(chat.url, token=spare.key).send("afterwards")
        assert any("afterwards" in line for line in unaffected)


def test_a_token_expires_when_it_was_asked_to(chat):
    token = browser_token(chat, expiresIn=0.2)["token"]
    until(lambda: http.get(chat.url, headers=bearer(token)).status_code == 401)
    assert chat.request("POST", "/tokens", json={"expiresIn": 10**6}).status_code == 400


def test_a_login_is_a_tenant_with_the_reach_that_the_hook_gives(module_cluster, tenant, chat):
    session = {"Cookie": f"tenant={tenant.name}; scope={chat.url.removeprefix(module_cluster.url)}"}
    assert http.get(chat.url, headers=session).json() == chat.history()
    assert http.get(tenant.conversation().url, headers=session).status_code == 403


def test_a_login_that_expires_ends_its_socket_and_its_tokens(tenant, chat):
    def try_a_short_login():
        """A busy machine may let it expire before it is used."""
        session = {"Cookie": f"tenant={tenant.name}; until={time.time() + 1}"}
        issued = http.post(f"{chat.url}/tokens", headers=session)
        with open_socket(chat.url, session) as socket:
            return until_closed(socket)[0] == LAPSED and issued.json().get("token")

    token = until(try_a_short_login)
    until(lambda: http.get(chat.url, headers=bearer(token)).status_code == 401)


def test_another_site_cannot_ride_on_a_login_cookie(tenant, chat):
    forged = {"Cookie": f"tenant={tenant.name}", "Origin": SITE}
    assert http.post(f"{chat.url}/abort", headers=forged).status_code == 403
    with open_socket(chat.url, forged) as socket:
        assert until_closed(socket) == (4403, [])


def test_a_hook_may_refuse_as_a_fastapi_dependency_would(chat):
    response = http.get(chat.url, headers={"Cookie": "banned=1"})
    assert (response.status_code, response.json()["error"]["message"]) == (403, "This account is closed.")


def test_a_hook_that_returns_something_else_admits_nobody_and_is_told_why(module_cluster, chat):
    assert http.get(chat.url, headers={"Cookie": "confused=1"}).status_code == 500
    module_cluster.apis[0].wait_for_log("must return a Principal or None, not bool")


def test_cors_is_an_allow_list(module_cluster, tenant, chat):
    def allowed(api, origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        preflight = http.options(chat.via(api).url, headers={"Origin": origin, **asking})
        return preflight.is_success and preflight.headers.get("access-control-allow-origin")

    listing = module_cluster.api(env={"FLUE_CORS_ORIGINS": SITE})
    assert allowed(listing, SITE) == SITE
    assert not allowed(listing, f"{SITE}.example.org") and not allowed(module_cluster.apis[0], SITE)
    read = http.get(chat.via(listing).url, headers={"Origin": SITE, "Cookie": f"tenant={tenant.name}"})
    assert read.status_code == 200 and "Stream-Next-Offset" in read.headers["access-control-expose-headers"]
    refusal = http.get(chat.via(listing).url, headers={"Origin": SITE})
    assert (refusal.status_code, refusal.headers["access-control-allow-origin"]) == (401, SITE)
    listing.kill()


def test_no_secret_is_stored_and_no_secret_or_prompt_is_logged_or_sent_to_redis(make_cluster, redis_server):
    cluster = make_cluster(APP, token=TOKEN).start()
    with redis_server.client() as client, client.monitor() as monitor:
        tenant = Tenant(cluster)
        chat = tenant.conversation()
        token = browser_token(chat, "write")["token"]
        with open_socket(f"{chat.url}?token={token}") as socket:
            socket.recv(PATIENCE)
            chat.ask("confidential")
            chat.wait(chat.send("confidential fail=400"))
        assert http.get(chat.url, params={"token": token}).status_code == 200
        client.echo("that is all")
        commands = []
        while "that is all" not in (command := monitor.next_command()["command"]):
            commands.append(command)

    for_celery = " ".join(each for each in commands if each.startswith("LPUSH") or "celeryev" in each)
    assert "flue:attempt@v1" in for_celery
    logs = " ".join(process.log() for process in cluster.processes)
    stored = str(query(cluster.database_url, "SELECT * FROM flue_api_keys"))
    messages = for_celery + " ".join(map(decoded, re.findall(r'"body": "([^"]*)"', for_celery)))
    for secret in (TOKEN, tenant.key, token, "confidential"):
        assert secret not in logs + stored + messages


def decoded(body):
    return base64.b64decode(body).decode()
