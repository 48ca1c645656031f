"""What a user owns, what their tokens reach, and what is left of them once they are erased."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from tests.builders.helpers import asked, tool
from tests.support import Conversation
from tests.users import people
from tests.users.people import Company, mint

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
