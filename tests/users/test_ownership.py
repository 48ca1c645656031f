"""What a user owns, what their tokens reach, and what is left of them once they are erased."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from flue_workers.client import ApiError, Client
from tests.builders.helpers import answer, asked, tool
from tests.production.deployment import ATTACHMENT
from tests.production.freeze_ledgers import dump
from tests.support import Conversation, free_port, query, until
from tests.users import people
from tests.users.people import Company, answered, mint

APP, TOKEN = people.APP, people.TOKEN


def status(chat, method="GET", path="", **options):
    return chat.request(method, path, **options).status_code


def whoami(chat, **fields):
    chat.ask(tool("whoami"), **fields)
    return chat.tools()[0]["output"]


def paths(person, **query):
    return [person.cluster.url + each["path"] for each in person.conversations(**query)["conversations"]]


def test_a_tool_knows_the_caller_and_the_context_of_each_message(ada, meg):
    chat = ada.chat()
    seen = whoami(chat, context={"order": 7})
    assert seen == {"subject": "ada", "claims": {"role": "customer"}, "context": {"order": 7}}
    assert whoami(meg.at(chat)) == {"subject": "meg", "claims": {"role": "manager"}, "context": None}
    refused = chat.post("x", context={"order": "seven"})
    assert refused.status_code == 400 and "order" in refused.text


def test_a_user_reaches_their_own_and_their_scope_and_staff_reach_all(company, ada, bob, meg):
    own, unowned, shared = ada.chat(), company.back_end.chat(), company.back_end.chat(name="shared")
    for chat in (own, unowned, shared):
        chat.send("x")
    guest = company.user("ada", scope="/agents/desk/shared")
    reached = [[status(who.at(chat)) for chat in (own, unowned, shared)] for who in (ada, guest, bob, meg)]
    assert reached == [[200, 403, 403], [200, 403, 200], [403, 403, 403], [200, 200, 200]]


def test_a_child_belongs_to_the_owner_of_its_root(ada, bob, meg):
    chat = ada.chat()
    chat.child("note", "hers").send("x")
    meg.at(chat).child("note", "staffs").send("x")
    assert status(chat.child("note", "staffs")) == 200
    assert [bob.at(chat).child("note", name).post("x").status_code for name in ("hers", "new")] == [403, 403]
    assert paths(ada) == [chat.url] and paths(meg) == []


def test_of_two_users_who_race_for_a_name_one_gets_it(ada, bob):
    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            chat = ada.chat()
            sent = pool.map(lambda each: each.post("x", idempotencyKey="k").status_code, (chat, bob.at(chat)))
            assert sorted(sent) == [202, 403]


def test_a_fork_belongs_to_whoever_made_it(company, ada, bob):
    chat, taken = ada.chat(), bob.chat(name="taken")
    chat.ask("Original"), taken.send("x")
    assert status(chat, "POST", "/fork", json={"name": "taken"}) == 403
    assert status(chat, "POST", "/fork", json={"name": "copy"}) == 201
    assert status(company.back_end.at(chat), "POST", "/fork", json={"name": "by-back-end"}) == 201
    assert [each["title"] for each in ada.conversations()["conversations"]] == ["Original"] * 3


def test_a_message_that_a_customer_has_answered_again_runs_as_that_customer(ada, meg):
    chat = ada.chat()
    chat.ask("x")
    assert whoami(meg.at(chat))["subject"] == "meg"
    made = chat.request("POST", "/fork", json={"messageId": chat.history()["messages"][-1]["id"]}).json()
    branch = ada.chat(name=made["name"])
    branch.wait(made)
    assert branch.tools()[0]["output"] == {"subject": "ada", "claims": {"role": "customer"}, "context": None}


def test_a_back_end_that_names_a_user_has_only_that_users_reach(company, ada, bob):
    chat, others = company.back_end.chat(), bob.chat()
    others.send("x")
    as_ada = {"Flue-Subject": "ada"}
    assert status(chat, "POST", json={"kind": "user", "body": "x"}, headers=as_ada) == 202
    assert paths(ada) == [chat.url]
    assert status(company.back_end.at(others), headers=as_ada) == 403
    assert company.back_end.request("GET", "/admin/instances", headers=as_ada).status_code == 403
    assert status(chat, headers={"Flue-Subject": ""}) == 400
    for other in (bob.at(chat), company.user(None).at(chat), mint(chat)):
        assert status(other, headers=as_ada) == 403


def test_a_back_ends_token_is_for_the_user_that_it_names(company, ada):
    elsewhere = ada.chat()
    elsewhere.send("x")
    chat = mint(company.back_end.chat(), subject="ada", claims={"plan": "pro"})
    assert whoami(chat) == {"subject": "ada", "claims": {"plan": "pro"}, "context": None}
    assert paths(ada) == [chat.url, elsewhere.url]
    assert status(Conversation(elsewhere.url, token=chat.token)) == 403
    assert paths(people.Person(ada.cluster, chat.token)) == [chat.url]


def test_a_logins_token_is_that_login_and_no_more(company, bob):
    ends = time.time() + 60
    ada = company.user("ada", claims={"role": "customer"}, expires_at=ends)
    chat = ada.chat()
    assert whoami(mint(chat)) == {"subject": "ada", "claims": {"role": "customer"}, "context": None}
    expiry = chat.request("POST", "/tokens", json={"expiresIn": 3600}).json()["expiresAt"]
    assert ends - 1 < datetime.fromisoformat(expiry).timestamp() <= ends
    for fields in ({"subject": "meg"}, {"claims": {"role": "manager"}}):
        assert status(chat, "POST", "/tokens", json=fields) == 403

    # A token for a free name gives no way into the conversation that someone else then starts there.
    early = mint(ada.chat())
    bob.at(early).send("x")
    assert [status(early), early.post("x").status_code, status(early, "DELETE")] == [403] * 3


def test_deleting_an_instance_ends_the_tokens_that_could_bring_it_back(ada):
    chat, other = ada.chat(name="first"), ada.chat(name="first-2")
    ended, kept = [mint(chat), mint(chat.child("note", "not-yet"))], mint(other)
    chat.child("note", "old").send("x")
    assert status(chat.child("note", "old"), "DELETE") == 200
    assert status(ended[0]) == 200
    assert status(chat, "DELETE") == 200
    assert [each.post("x").status_code for each in (*ended, kept)] == [401, 401, 202]
    assert status(chat) == 404


def test_a_request_that_began_before_the_delete_cannot_undo_it(ada):
    chat = ada.chat()
    chat.send("x")

    def slow_body():
        yield b'{"kind": "user",'
        # A later request on the same server, so the token has been accepted by the time that it ends.
        chat.ask("x")
        assert status(chat, "DELETE") == 200
        yield b'"body": "again"}'

    assert (
        status(mint(chat), "POST", content=slow_body(), headers={"Content-Type": "application/json"}) == 401
    )
    assert status(chat) == 404


def test_conversations_are_listed_by_activity_with_their_titles(company, ada, bob):
    first, second, third = ada.chat(), ada.chat("bank"), ada.chat()
    first.ask("  Where is\nmy parcel? " + "x" * 200), second.ask("Hello"), bob.chat().send("Not hers")
    third.send(tool("refund", cents=5)), asked(third)
    first.ask("Again")
    assert second.request("PATCH", json={"title": " Greetings 世界 "}).json() == {"title": "Greetings 世界"}

    listed = ada.conversations()
    assert (paths(ada), listed["next"]) == ([first.url, third.url, second.url], None)
    assert [each["status"] for each in listed["conversations"]] == ["idle", "waiting", "idle"]
    titles = [each["title"] for each in listed["conversations"]]
    assert titles[0].startswith("Where is my parcel? x") and len(titles[0]) <= 80
    assert titles[2] == "Greetings 世界"
    cursor = ada.conversations(limit=2)["next"]
    assert paths(ada, cursor=cursor) == paths(ada, agent="bank") == [second.url]
    assert paths(Company(ada.cluster).user("ada")) == paths(company.back_end) == []
    assert ada.request("GET", "/conversations", params={"cursor": "nan_x"}).status_code == 400
    for title in (" ", "a\0", "x" * 257):
        assert status(second, "PATCH", json={"title": title}) == 400
    assert status(ada.chat(), "PATCH", json={"title": "Nothing"}) == 404


def test_erasure_leaves_no_trace_but_audit_records(make_cluster, database_url):
    # Nothing listens there, so its webhooks stay in the outbox.
    hooks = {
        "FLUE_WEBHOOK_URLS": f"http://127.0.0.1:{free_port()}/",
        "FLUE_WEBHOOK_SECRET": "whsec_" + "A" * 32,
    }
    cluster = make_cluster(APP, database_url=database_url, token=TOKEN, env=hooks).start()
    company, (name, email, words) = Company(cluster), (secrets.token_hex(8) for _ in range(3))
    subject = f"idp/{name}%41"
    leaver, bob = company.user(subject, claims={"email": email}, staff=True), company.user("bob")
    namesake = Company(cluster).user("bob").chat()
    namesake.ask("x")

    chat = leaver.chat(name=name)
    uid = chat.send(f"{words} {tool('settle_in')}", attachments=[ATTACHMENT], context={"order": 1})["uid"]
    chat.wait_for_tool("settle_in", "output-available")
    assert status(chat, "POST", "/fork") == 201
    chat.send(tool("refund", cents=5)), asked(chat)
    token = mint(leaver.chat(name=f"{name}-unused"))
    until(lambda: query(database_url, "SELECT id FROM flue_deliveries"), "a webhook")
    # A search brings the index up to date. SQLite dumps that index as hexadecimal.
    until(lambda: leaver.request("GET", "/admin/instances", params={"search": words}).json()["instances"])
    indexed = words[4:].encode().hex().upper()
    assert (indexed in dump(database_url)) == database_url.startswith("sqlite")
    assert all(trace in dump(database_url) for trace in (name, email, words, uid))

    def erase(who, path):
        return who.request("DELETE", f"/admin/users/{path}")

    assert erase(bob, "bob").status_code == 403
    assert erase(company.back_end, f"idp%2F{name}%2541").json() == {"conversations": 2}
    assert [trace for trace in (name, email, words, uid) if trace in dump(database_url)] == []
    assert indexed not in dump(database_url)
    assert token.post("x").status_code == 401

    # In someone else's conversation, their name stays on what they did. Their claims and their work do not.
    bobs = bob.chat()
    receipt = bobs.send(tool("refund", cents=5))
    answer(leaver.at(bobs), *asked(bobs)), bobs.wait(receipt)
    leaver.at(bobs).ask(tool("settle_in"))
    parked = leaver.at(bobs).send(tool("refund", cents=6))
    asked(bobs)
    assert erase(company.back_end, f"idp%2F{name}%2541").json() == {"conversations": 0}
    assert bobs.wait(parked)["outcome"] == "aborted"
    assert answered(bobs)[0]["by"] == subject and email not in dump(database_url)
    assert query(database_url, "SELECT id FROM flue_schedules") == []
    assert erase(company.back_end, "bob").json() == {"conversations": 1}
    assert "x" in json.dumps(namesake.history())


def test_a_user_runs_a_workflow_and_only_staff_make_schedules(ada, meg):
    with (
        Client(ada.cluster.url, token=ada.token) as client,
        Client(ada.cluster.url, token=meg.token) as staff,
    ):
        flow = client.conversation("order", "first")
        with pytest.raises(ApiError, match=r"400.*input.order"):
            flow.start({"order": "seven"})
        receipt = flow.start({"order": 7})
        flow.send_event("paid", [5])
        assert flow.wait(receipt).output == [7, "ada", [5]]
        assert not flow.send_event("paid")
        assert flow.run() == [1, "ada", None]

        chat = client.conversation("desk", "first")
        chat.send("x")
        with pytest.raises(ApiError, match="403"):
            chat.schedule("remind", "ada", delay=60)
        made = staff.at(chat.url).schedule("remind", "ada", at=datetime.fromisoformat("2100-01-01T00:00Z"))
        assert staff.at(chat.url).schedules() == [made] and made.next_at.year == 2100
        assert [staff.at(chat.url).cancel_schedule(made) for _ in range(2)] == [True, False]
