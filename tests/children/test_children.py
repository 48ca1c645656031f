"""Children, deletion and delegation, with two replicas and a worker that has two slots."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.children.family import APP, children, delegate, outcomes, row_counts, tool
from tests.sockets.client import DELETED
from tests.support import http, until, words

SLOTS, MAX_DELEGATIONS, MAX_CHILDREN = 2, 3, 5


@pytest.fixture(scope="module")
def cluster(open_cluster):
    env = {"FLUE_SLOTS": SLOTS, "FLUE_MAX_DELEGATIONS": MAX_DELEGATIONS, "FLUE_MAX_CHILDREN": MAX_CHILDREN}
    with open_cluster(APP, env=env) as cluster:
        yield cluster.start(apis=2, workers=1)


@pytest.fixture
def boss(cluster):
    return cluster.conversation("boss")


def wait_for_cancellation(model, tag):
    until(lambda: model.calls(tag)["open"] == 0, "the model's request to be cancelled")


def test_a_child_is_a_whole_conversation_of_its_own(boss):
    child = boss.child("aide", "a/b é").child("aide", "sub")
    assert child.ask("tokens=4") == words(4)
    assert [each.url for each in children(children(boss)[0])] == [child.url]
    assert boss.history()["messages"] == []


def test_reading_creates_nothing(boss):
    assert boss.child("aide", "a").request("GET").status_code == 404
    assert boss.child("aide", "a").request("DELETE").json() == {"deleted": False}
    assert boss.request("GET").status_code == 404


def test_an_instance_has_a_limited_number_of_children(boss):
    statuses = [boss.child("aide", f"n{n}").post("tokens=1").status_code for n in range(MAX_CHILDREN + 1)]
    assert statuses == [202] * MAX_CHILDREN + [409]


def test_a_tool_can_spawn_a_child_and_send_it_a_message(boss):
    boss.ask(tool("hire", name="ada", task="tokens=5"))
    child = boss.child("aide", "ada")
    assert child.wait(boss.tools()[0]["output"])["outcome"] == "completed"
    assert child.text() == words(5)


async def test_tools_and_sockets_edit_one_state_and_lose_nothing(cluster, boss, clients):
    sockets = [await clients.open(boss.via(api)) for api in cluster.apis]
    receipt = boss.send(f"{tool('count', times=10)} {tool('count', times=10)}")
    await sockets[0].until(lambda: len(sockets[0].states) > 1)
    await asyncio.gather(*(each.call("increment") for each in sockets for _ in range(10)))
    assert boss.wait(receipt)["outcome"] == "completed"
    for socket in sockets:
        await socket.reaches({"count": 40})


async def test_aborting_a_child_keeps_its_state_and_sockets(boss, clients, model, tag):
    child = boss.child("aide", "a")
    parent, socket = await clients.open(boss), await clients.open(child)
    receipt = child.send(f"{tool('count', times=1)} hold=1 tag={tag}")
    model.wait_until_held(tag)
    assert await parent.call("interrupt", "a") is True
    assert child.wait(receipt)["outcome"] == "aborted"
    child.ask(tool("count", times=1))
    await socket.reaches({"count": 2})


async def test_a_delete_takes_the_whole_subtree_and_stops_its_work(cluster, boss, clients, model, tag):
    child, spared = boss.child("aide", "a"), boss.child("aide", "ab")
    grandchild = child.child("aide", "b")
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"png").decode()}
    spared.ask("tokens=1")
    child.ask(tool("count", times=3), attachments=[image])
    receipt = grandchild.send(f"hold=1 tag={tag}")
    model.wait_until_held(tag)
    uids = [receipt["uid"], boss.request("GET", "/children").json()["children"][1]["uid"]]
    assert row_counts(cluster, uids)["attachments"] == 1
    socket = await clients.open(grandchild.via(cluster.apis[1]))

    live = {"view": "updates", "offset": "-1", "live": "sse"}
    with http.stream("GET", grandchild.via(cluster.apis[1]).url, params=live) as reader:
        assert child.request("DELETE").json() == {"deleted": True}
        assert reader.read()  # Returns only because the server ends it.

    assert await socket.closed() == DELETED
    wait_for_cancellation(model, tag)
    assert set(row_counts(cluster, uids).values()) == {0}
    assert [each.url for each in children(boss)] == [spared.url]
    child.ask(tool("count", times=1))
    assert (child.tools()[0]["output"], len(child.history()["messages"]), children(child)) == (1, 2, [])


async def test_a_tool_can_destroy_its_own_instance(boss, clients):
    child = boss.child("aide", "a")
    socket = await clients.open(child)
    child.send(tool("vanish"))
    assert await socket.closed() == DELETED
    assert children(boss) == []


def test_delegated_tasks_run_side_by_side_and_their_answers_come_back(boss, model, tag):
    receipt = boss.send(" ".join(delegate(f"tokens={count} hold=1 tag={tag}") for count in (4, 5)))
    # With two slots, both can be running only if the parent holds neither.
    model.wait_until_held(tag, 2)
    assert boss.submission(receipt)["status"] == "waiting"
    model.release(tag)
    assert boss.wait(receipt)["outcome"] == "completed"
    assert [part["output"] for part in boss.tools()] == [words(4), words(5)]
    assert sorted(child.text() for child in children(boss)) == [words(4), words(5)]


def test_more_parents_can_wait_than_there_are_slots(cluster):
    parents = [cluster.conversation("boss") for _ in range(4 * SLOTS)]
    with ThreadPoolExecutor(len(parents)) as threads:
        replies = list(threads.map(lambda parent: parent.ask(delegate(delegate("tokens=2"))), parents))
    assert replies == [words(3)] * len(parents)
    assert all(parent.tools()[0]["output"] == words(3) for parent in parents)


@pytest.mark.parametrize(
    "call", [delegate("fail=400"), delegate("stall=0", "sprinter")], ids=["failure", "deadline"]
)
def test_a_childs_failure_is_an_error_that_its_parent_can_act_on(boss, call):
    assert boss.ask(call) == words(3)
    assert boss.tools()[0]["state"] == "output-error"
    assert outcomes(children(boss)[0]) == ["failed"]


def test_only_a_listed_agent_can_be_delegated_to(boss):
    boss.ask(delegate("tokens=1", "probe"))
    assert boss.tools()[0]["state"] == "output-error"
    assert children(boss) == []


def test_fan_out_is_limited(boss):
    boss.ask(f"{delegate('tokens=1')} {delegate('tokens=1')} rounds=2")
    assert [part["state"] for part in boss.tools()] == ["output-available"] * MAX_DELEGATIONS + [
        "output-error"
    ]
    assert len(children(boss)) == MAX_DELEGATIONS


def test_depth_is_limited(boss):
    boss.ask(delegate(delegate(delegate(delegate("tokens=1")))))
    deepest = children(children(children(boss)[0])[0])[0]
    assert "4 levels" in deepest.tools()[0]["errorText"]
    assert children(deepest) == []


def test_an_abort_passes_down_the_tree(boss, model, tag):
    receipt = boss.send(delegate(delegate(f"hold=1 tag={tag}")))
    model.wait_until_held(tag)
    assert boss.abort()
    assert boss.wait(receipt)["outcome"] == "aborted"
    wait_for_cancellation(model, tag)
    (child,) = children(boss)
    assert outcomes(child) == until(lambda: outcomes(children(child)[0])) == ["aborted"]


def test_a_deadline_passes_down_the_tree(cluster):
    hasty = cluster.conversation("hasty")
    settlement = hasty.wait(hasty.send(delegate(delegate("stall=0"))))
    assert (settlement["outcome"], settlement["error"]["type"]) == ("failed", "submission_timeout")
    # On a crowded machine the time can run out before the tree is whole.
    for child in children(hasty):
        for descendant in (child, *children(child)):
            assert until(lambda d=descendant: outcomes(d)) in (["failed"], ["aborted"])


def test_deleting_a_waiting_parent_stops_its_children(boss, model, tag):
    boss.send(delegate(delegate(f"hold=1 tag={tag}")))
    model.wait_until_held(tag)
    (child,) = children(boss)
    boss.request("DELETE")
    wait_for_cancellation(model, tag)
    assert child.request("GET").status_code == 404


def test_deleting_a_child_unblocks_its_parent(boss, model, tag):
    receipt = boss.send(delegate(delegate(f"hold=1 tag={tag}")))
    model.wait_until_held(tag)
    children(boss)[0].request("DELETE")
    assert boss.wait(receipt)["outcome"] == "completed"
    assert "deleted" in boss.tools()[0]["errorText"]
    wait_for_cancellation(model, tag)
