"""What a socket's client sees, with two replicas."""

import asyncio
import time

import pytest

from flue_api.http.spelling import kebab_case
from flue_api.sockets.session import MAX_CALLS
from flue_workers.ledger.instances.socket_clients import KEPT
from tests.sockets.client import DELETED, REFUSED, CallFailed
from tests.support import Conversation, async_until, http, query

RATE = 400
LIMITS = {
    "FLUE_MAX_FRAME_BYTES": 200_000,
    "FLUE_MAX_STATE_BYTES": 10_000,
    "FLUE_MAX_SOCKET_QUEUE_BYTES": 4_000_000,
    "FLUE_MAX_FRAMES_PER_SECOND": RATE,
}


@pytest.fixture(scope="module")
def cluster(open_cluster):
    app = "tests.sockets.socket_app:app"
    with open_cluster(app, token="secret", env=LIMITS) as cluster:
        yield cluster.start(apis=2, workers=0)


@pytest.fixture
def room(cluster):
    return cluster.conversation("ChatRoom")


@pytest.fixture
def far(cluster):
    return lambda instance: instance.via(cluster.apis[1])


def exists(instance):
    return instance.request("GET", "/children").status_code == 200


def with_token(instance, **terms):
    issued = instance.request("POST", "/tokens", json=terms).json()
    return Conversation(instance.url, token=issued["token"]), issued["id"]


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("ChatRoom", "chat-room"),
        ("chat_room", "chat-room"),
        ("AIChat", "a-i-chat"),
        ("CHAT_ROOM", "chat-room"),
    ],
)
def test_names_are_respelled_as_the_client_does(name, spelling):
    assert kebab_case(name) == spelling


async def test_the_clients_spelling_reaches_the_same_instance(cluster, clients, tag):
    exact = await clients.open(cluster.conversation("ChatRoom", tag))
    respelled = await clients.open(cluster.conversation("chat-room", tag))
    assert await exact.call("uid") == await respelled.call("uid")
    identity = {"type": "cf_agent_identity", "name": tag, "agent": "chat-room", "stateFollows": True}
    assert exact.frames[0] == identity
    assert exists(cluster.conversation("chat-room", tag))


async def test_an_agent_without_state_sends_none(cluster, clients):
    client = await clients.open(cluster.conversation("no-state"))
    assert client.states == []
    assert "stateFollows" not in client.frames[0]


async def test_a_leaf_path_reaches_its_instance(room, clients):
    leaf = await clients.open(Conversation(room.url + "/any/leaf", token=room.token))
    assert await leaf.call("uid") == await (await clients.open(room)).call("uid")


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("nobody/x", 4404),
        ("member/x", 4404),
        ("team/{}/sub/nobody/x", 4404),
        ("team/{}/sub/member", 4400),
        ("team/{}/sub/member/%00", 4400),
        ("team/{}" + "/sub/member/x" * 4, 4400),
    ],
)
async def test_a_bad_path_is_refused_for_good_and_creates_nothing(cluster, clients, tag, path, code):
    instance = Conversation(f"{cluster.url}/agents/{path.format(tag)}", token=cluster.token)
    assert await clients.refusal(instance) == code
    assert not exists(cluster.conversation("team", tag))


async def test_a_wrong_token_is_refused_for_good(room, clients):
    assert await clients.refusal(room, token="wrong") == 4401
    assert not exists(room)


async def test_no_edit_is_lost_and_no_push_goes_backwards(room, far, clients):
    callers = [await clients.open(instance) for instance in (room, room, far(room), far(room))]
    counts = await asyncio.gather(*(each.call("increment") for each in callers for _ in range(15)))
    assert sorted(counts) == list(range(1, 61))
    for client in callers:
        await client.reaches({"count": 60})
        seen = [state["count"] for state in client.states]
        assert seen == sorted(set(seen))


async def test_an_edit_that_raises_stores_nothing(room, clients):
    client = await clients.open(room)
    with pytest.raises(CallFailed, match="changed my mind"):
        await client.call("half_edit")
    assert await client.call("increment") == 1


async def test_any_text_survives_as_state(room, far, clients):
    writer, reader = await clients.open(room), await clients.open(far(room))
    state = {"nul \0": "a b\n\ud83d é 😀", "big": 2**70}
    await writer.set_state(state)
    await reader.reaches(state)
    assert await writer.call("read") == state
    assert writer.states == [{"count": 0}]


@pytest.mark.parametrize("state", ['"' + "x" * 20_000 + '"', "[" * 100 + "]" * 100, "1e999"], ids=len)
async def test_state_beyond_the_limits_is_rejected(room, clients, state):
    client = await clients.open(room)
    await client.send(f'{{"type":"cf_agent_state","state":{state}}}')
    assert await client.call("read") == {"count": 0}
    assert [frame["error"] for frame in client.of_type("cf_agent_state_error")] == ["State update rejected"]


async def test_frames_are_handled_in_order(room, clients):
    client = await clients.open(room)
    sent = ["slow", b"\x00\xff", "{", '["rpc"]', "slow", "last"]
    for frame in sent:
        await client.send(frame)
    await client.until(lambda: "last" in client.plain)
    assert client.plain == sent


async def test_what_a_client_sent_before_leaving_still_counts(room, clients):
    leaver, watcher = await clients.open(room), await clients.open(room)
    await leaver.set_state({"count": 10})
    await leaver.begin("increment")
    await leaver.wire.close()
    await watcher.reaches({"count": 11})


async def test_calls_overlap_up_to_a_bound(room, clients):
    caller, other = await clients.open(room), await clients.open(room)
    calls = [await caller.begin("wait") for _ in range(MAX_CALLS + 5)]

    async def all_are_waiting():
        return await other.call("waiting") >= MAX_CALLS

    await async_until(all_are_waiting)
    assert await other.call("waiting") == MAX_CALLS
    await other.call("release")
    assert [await caller.result(each) for each in calls] == [None] * len(calls)


async def test_a_plain_function_can_be_called(room, clients):
    total, path = await (await clients.open(room)).call("plain_function", 1, 2)
    assert total == 3
    assert room.url.endswith(path)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (["explode"], "The server failed"),
        (["unsendable"], "The server failed"),
        (["hear"], "Method hear is not callable"),
        (["__init__"], "Method __init__ does not exist"),
        (["increment", 1], "Bad arguments for increment: too many"),
    ],
)
async def test_a_failed_call_says_only_what_is_safe(room, clients, call, error):
    client = await clients.open(room)
    with pytest.raises(CallFailed, match=error):
        await client.call(*call)
    assert await client.call("increment") == 1
    assert "secret-detail" not in str(client.frames)


async def test_a_handlers_exception_goes_to_the_log_only(cluster, room, clients):
    client = await clients.open(room)
    await client.send("bomb")
    assert await client.call("increment") == 1
    refused = await clients.dial(room, **{"as": "bomb"})
    code, reason = await refused.closed()
    assert code == 1011
    assert "secret-detail" not in str([client.frames, refused.frames, reason])
    assert reason.split()[-1].rstrip(".") in cluster.apis[0].log()


async def test_the_bare_text_null_is_never_sent(room, clients):
    client = await clients.open(room)
    await client.send("null")
    with pytest.raises(CallFailed):
        await client.call("shout", None)
    assert client.plain == []


async def test_connect_and_close_handlers_run(room, far, clients):
    watcher = await clients.open(far(room))
    visitor = await clients.open(room, pk="ada", **{"as": "counted"})
    await visitor.until(lambda: visitor.plain)
    assert visitor.frames[3] == "welcome ada ['_pk', 'as']"
    assert visitor.states == [{"count": 1}]
    await visitor.drop()
    await watcher.until(lambda: watcher.plain == ["left ada"])


async def test_a_client_that_on_connect_turns_away_is_shown_nothing(room, clients):
    assert await clients.refusal(room, **{"as": "stranger"}) == 4403


async def test_a_broadcast_reaches_each_socket_of_its_instance_once(cluster, room, far, clients):
    near, distant = await clients.open(room), await clients.open(far(room))
    elsewhere = await clients.open(cluster.conversation("ChatRoom"))
    await near.call("shout", "one two\nthree")
    await distant.until(lambda: distant.plain)
    await distant.call("shout", [1, "\ud800"])
    for client in (near, distant):
        await client.until(lambda c=client: len(c.plain) >= 2)
        assert client.plain == ["one two\nthree", '[1,"\\ud800"]']
    await elsewhere.call("uid")
    assert elsewhere.plain == []


@pytest.mark.parametrize("by", ["handler", "token"])
async def test_a_read_only_socket_watches_and_changes_nothing(room, clients, by):
    writer = await clients.open(room)
    if by == "handler":
        viewer = await clients.open(room, **{"as": "viewer"})
    else:
        viewer = await clients.open(with_token(room, access="read")[0], **{"as": "editor"})
    await viewer.set_state({"count": 99})
    await viewer.send("slow")
    with pytest.raises(CallFailed, match="Connection is readonly"):
        await viewer.call("increment")
    assert [frame["error"] for frame in viewer.of_type("cf_agent_state_error")] == [
        "Connection is readonly"
    ] * 2
    assert await writer.call("increment") == 1
    await viewer.reaches({"count": 1})


async def test_a_token_reaches_only_its_subtree_and_a_read_only_one_creates_nothing(cluster, clients):
    team = cluster.conversation("team")
    child = team.child("member", "a")
    assert await clients.refusal(with_token(child, access="read")[0]) == 4404
    assert not exists(team)
    writer, _ = with_token(child, access="write")
    assert await clients.refusal(team, token=writer.token) == 4403
    await clients.open(writer.child("member", "b"))


async def test_revoking_a_token_ends_its_sockets(cluster, room, far, clients):
    holder, token_id = with_token(room, access="write")
    client = await clients.open(far(holder))
    http.delete(f"{cluster.url}/admin/keys/{token_id}", headers={"Authorization": "Bearer secret"})
    assert (await client.closed())[0] == 3000
    assert await clients.refusal(holder, pk=client.pk) == 4401


async def test_no_socket_outlasts_its_token(room, clients):
    client = await clients.dial(with_token(room, access="write", expiresIn=1)[0])
    assert (await client.closed())[0] in (3000, 4401)  # The second if it expired on the way.


async def test_a_gate_refuses_without_creating(cluster, clients):
    house = cluster.conversation("house")
    assert await clients.refusal(house.child("guest", "burglar")) == 4403
    assert await clients.refusal(house.child("guest", "teapot")) == 4418
    assert house.child("guest", "burglar").request("GET").status_code == 403
    assert not exists(house)
    await clients.open(house.child("guest", "friend"), knock="1")
    assert (await clients.open(house)).states == [{"count": 1}]


async def test_create_on_connect_false_leaves_creating_to_the_parent(cluster, clients):
    house = cluster.conversation("house")
    assert await clients.refusal(house.child("resident", "r")) == 4404
    assert not exists(house)
    await (await clients.open(house)).call("invite", "resident", "r")
    await clients.open(house.child("resident", "r"))


async def test_an_oversized_frame_closes_the_socket(room, clients):
    client = await clients.open(room)
    await client.send("x" * 200_001)
    assert (await client.closed())[0] == 1009


async def test_a_flood_is_slowed_and_loses_nothing(cluster, clients):
    client, began = await clients.open(cluster.conversation("team")), time.monotonic()
    for _ in range(2 * RATE):
        await client.send("ping")
    await client.until(lambda: len(client.frames) == 3 + 2 * RATE)
    assert time.monotonic() - began > 0.9


async def test_a_stream_larger_than_the_queue_reaches_a_client_that_reads(room, clients):
    client = await clients.open(room)
    await client.result(call := await client.begin("pour", 100_000, 120))
    assert len(client.replies(call)) == 121


async def test_a_client_that_stops_reading_is_closed_and_hurts_nobody(room, clients):
    slow, healthy = await clients.open(room), await clients.open(room)
    slow.deafen()
    for _ in range(30):
        await healthy.call("shout", "x" * 100_000, 10)
    assert len(healthy.plain) == 300
    slow.listen()
    assert (await slow.closed())[0] in (1013, 1006)  # The second if it never took the close frame.
    assert len(slow.plain) < 300


async def test_hanging_sockets_do_not_hold_up_a_delete(room, far, clients):
    deaf, busy, *others = [await clients.open(instance) for instance in (room, room, room, far(room))]
    deaf.deafen()
    await deaf.begin("pour", 100_000, 1000)
    await busy.send("hang")
    await busy.until(lambda: busy.plain)
    assert room.request("DELETE").json() == {"deleted": True}
    assert [await client.closed() for client in (busy, *others)] == [DELETED] * 3


async def test_a_client_that_was_away_during_the_delete_is_refused_for_good(cluster, far, clients):
    house = cluster.conversation("house")
    away = {instance: await clients.open(instance) for instance in (house, house.child("guest", "g"))}
    for client in away.values():
        await client.drop()
    house.request("DELETE")
    for _ in ("while the name is free", "once it is used again"):
        was_there = exists(house)
        for instance, client in away.items():
            assert await (await clients.dial(far(instance), pk=client.pk, knock="1")).closed() == REFUSED
        assert exists(house) == was_there
        assert (await clients.open(house)).states == [{"count": 0}]


async def test_a_live_instance_forgets_only_old_visitors_beyond_its_latest(cluster, room, clients):
    uid = await (await clients.open(room)).call("uid")
    for count, age in ((KEPT + 50, "86400 + n"), (20, "0")):
        rows = f"'{uid}', '{age}' || n, '{uid}', flue_now() - ({age}) FROM generate_series(1, {count}) n"
        query(cluster.database_url, f"INSERT INTO flue_visits SELECT {rows}")
    await clients.open(room)
    counts = "SELECT count(*), count(*) FILTER (WHERE seen_at > flue_now() - 3600) FROM flue_visits"
    assert query(cluster.database_url, f"{counts} WHERE instance_uid = '{uid}'") == [(KEPT, 22)]
