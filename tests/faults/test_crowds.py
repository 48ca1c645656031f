"""Many clients at once: racing senders, and readers that never read."""

import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pytest

from flue_workers.settings import MEBIBYTE
from tests.faults.site import call, ending
from tests.support import until, words
from tests.support.waiting import PATIENCE

READERS, DEAF_READERS = 1000, 50


@pytest.fixture(scope="module")
def site(open_site):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * READERS), hard))
    with open_site(env={"FLUE_LEASE": 60}) as site:
        yield site.start(apis=2)


def send_together(site, chat, **fields):
    with ThreadPoolExecutor(50) as threads:
        return list(threads.map(lambda n: chat.via(site.apis[n % 2]).send("tokens=3", **fields), range(50)))


def test_fifty_first_messages_make_one_instance(site):
    chat = site.chat()
    receipts = send_together(site, chat)
    assert len({receipt["uid"] for receipt in receipts}) == 1
    assert {ending(chat, receipt) for receipt in receipts} == {"completed"}
    assert [message["role"] for message in chat.history()["messages"]].count("user") == 50
    site.assert_sound(chat)


def test_fifty_uses_of_one_key_make_one_submission(site):
    chat = site.chat()
    receipts = send_together(site, chat, idempotencyKey="once")
    assert len({receipt["submissionId"] for receipt in receipts}) == 1
    assert ending(chat, receipts[0]) == "completed"
    assert len(chat.history()["settlements"]) == 1
    site.assert_sound(chat)


def test_a_message_that_arrives_as_the_reply_settles_is_never_stranded(site, model, tag):
    chat = site.chat()
    for turn in range(20):
        first = chat.send(f"hold=3 pace_ms=0 tag={tag}-{turn}")
        model.wait_until_held(f"{tag}-{turn}")
        model.release(f"{tag}-{turn}")
        for _ in range(turn % 5):  # Each request shifts the moment of arrival a little.
            chat.submission(first)
        second = chat.send(f"tag={tag}-{turn}-next")
        assert ending(chat, second) == "completed"
        assert model.calls(f"{tag}-{turn}-next")["requests"] == 1
    site.assert_sound(chat)


def test_a_thousand_readers_hold_no_connections_and_little_memory(site):
    api, quiet, loud = psutil.Process(site.apis[0].pid), site.chat(), site.chat()
    assert quiet.ask() == loud.ask() == words(3)
    with ExitStack() as stack:
        listening = [stack.enter_context(subscribe(quiet)) for _ in range(READERS - DEAF_READERS)]
        deaf = [stack.enter_context(subscribe(loud)) for _ in range(DEAF_READERS)]
        for reader in listening + deaf:
            read_until(reader, b"upToDate")
        sessions = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND state <> 'idle'"
        until(lambda: len(site.sql(sessions)) == 1, "only this query's session to be busy")

        before = api.memory_info().rss
        flood = loud.via(site.apis[1])
        receipt = flood.send(call("flood", parts=100, size=200_000))
        until(lambda: flood.submission(receipt)["status"] == "settled")
        quiet.ask("tokens=5")
        for reader in listening:
            read_until(reader, b"w4 ")
        # Keeping all that the deaf readers have not taken would need 1,000 MB.
        assert api.memory_info().rss - before < 250 * MEBIBYTE
        read_until(deaf[0], receipt["submissionId"].encode() + b'","outcome"')
    site.assert_sound(quiet)


def subscribe(chat):
    url = urlsplit(chat.url)
    reader = socket.create_connection((url.hostname, url.port), PATIENCE)
    request = f"GET {url.path}?view=updates&offset=-1&live=sse HTTP/1.1\r\nHost: {url.netloc}\r\n\r\n"
    reader.sendall(request.encode())
    return reader


def read_until(reader, marker):
    seen = b""
    while marker not in seen:
        received = reader.recv(65536)
        assert received, "The stream ended."
        seen = seen[-len(marker) :] + received
