"""Workers and API replicas are killed or frozen."""

import pytest

from tests.faults.reader import Reader
from tests.faults.site import call, ending, expect_exit, expect_hang_up, reasons, streamed_text
from tests.support import HOLD, Cluster, chat_stream, words


def test_another_worker_continues_a_killed_workers_reply(own_site, model, tag):
    site = own_site.start()
    chat, aborted = site.chat(), site.chat()
    receipt, doomed = chat.send(f"tokens=6 hold=3:1 tag={tag}"), aborted.send(f"hold=1 tag={tag}-aborted")
    chat.wait_for_text("w2")
    aborted.wait_for_text("w0")
    site.worker()
    site.workers[0].kill()
    assert aborted.abort()
    after = aborted.send("tokens=3")

    assert ending(chat, receipt) == "completed"
    assert reasons(chat, receipt) == ["worker_lost", "completed"]
    assert chat.text() == streamed_text(chat) == words(6)
    assert {"role": "assistant", "content": words(3)} in model.calls(tag)["last_messages"]
    assert model.calls(tag)["words_sent"] == 6
    assert ending(aborted, doomed) == "submission_aborted"
    assert ending(aborted, after) == "completed"
    assert model.calls(f"{tag}-aborted")["requests"] == 1
    site.assert_sound(chat, aborted)


def test_children_exit_when_only_their_parent_is_killed(own_site):
    site = own_site.start()
    chat = site.chat()
    receipt = chat.send(call("hold_the_gil"))
    site.wait_for(chat, "stuck")
    children = site.workers[0].children()
    site.workers[0].kill(group=False)
    for pid in children:
        expect_exit(pid)
    site.worker(wait=False)
    assert ending(chat, receipt) == "completed"
    site.assert_sound(chat)


def test_a_thawed_worker_writes_nothing_and_starts_no_tool(own_site, model, tag):
    site = own_site.start()
    frozen, silent, caller = site.workers[0], site.chat(), site.chat()
    charge = {"index": 0, "id": "a", "type": "function", "function": {"name": "charge", "arguments": "{}"}}
    model.queue(
        f"{tag}-call", chat_stream("w0 ", HOLD, "stale ", {"tool_calls": [charge]}, finish="tool_calls")
    )
    receipts = {silent: silent.send(f"hold=1:1 tag={tag}"), caller: caller.send(f"tag={tag}-call")}
    for chat in receipts:
        chat.wait_for_text("w0")
    site.worker()
    frozen.freeze()
    for chat, receipt in receipts.items():
        assert ending(chat, receipt) == "completed"
    settled = [chat.updates() for chat in receipts]
    model.release(f"{tag}-call")
    assert model.calls(tag)["open"] == 1

    frozen.thaw()
    expect_hang_up(model, tag)
    site.workers[1].terminate()
    assert site.chat().ask() == words(3)  # The thawed worker serves again.
    frozen.terminate()
    assert [chat.updates() for chat in receipts] == settled
    assert silent.text() == caller.text() == words(3)
    assert not site.effects(caller, "charge")
    site.assert_nothing_left()


def test_a_claim_that_its_worker_never_took_up_costs_no_attempt(own_site):
    site = own_site.start()
    kept, aborted = site.chat("fragile"), site.chat()
    site.workers[0].freeze()
    receipt, withdrawn = kept.send(), aborted.send()
    assert aborted.abort()
    assert ending(aborted, withdrawn) == "submission_aborted"
    site.apis[0].kill()  # Straight after admission.
    site.workers[0].kill()

    site.api(port=site.apis[0].port)
    site.worker(wait=False)
    assert ending(kept, receipt) == "completed"
    assert reasons(kept, receipt) == ["completed"]
    site.assert_sound(kept, aborted)


@pytest.mark.parametrize("live", ["sse", "long-poll"])
@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_reader_resumes_on_another_replica_with_no_gap_or_repeat(site, tag, model, live, end):
    replica = site.api()
    chat = site.chat(api=replica)
    receipt = chat.send(f"tokens=40 pace_ms=10 hold=39 tag={tag}")
    reader = Reader(live)
    for _ in reader.read(chat):
        if "w5" in reader.text and replica.running:
            getattr(replica, end)()
    assert replica.exit_code is not None and "graceful shutdown exceeded" not in replica.log()

    chat = chat.via(site.apis[0])
    model.release(tag)
    assert any(reader.has_settled for _ in reader.read(chat))
    assert reader.text == words(40)
    assert reader.chunks == chat.updates()
    assert reasons(chat, receipt) == ["completed"]
    site.assert_sound(chat)


def test_dev_continues_a_reply_after_all_of_it_is_killed(model, tag):
    with Cluster(model=model) as cluster:
        first = cluster.dev()
        chat = cluster.conversation()
        receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
        chat.wait_for_text("w2")
        children = first.children()
        first.kill()
        for pid in children:
            expect_exit(pid)
        cluster.dev(port=first.port)
        assert ending(chat, receipt) == "completed"
        assert chat.text() == streamed_text(chat) == words(6)
        assert model.calls(tag)["words_sent"] == 6


def test_processes_that_start_together_on_an_empty_database_all_come_up(make_cluster, database_url):
    cluster = make_cluster(database_url=database_url).start(apis=2, workers=2)
    for api in cluster.apis:
        assert cluster.conversation(api=api).ask() == words(3)
    assert all(process.running for process in cluster.processes)
    assert "Traceback" not in cluster.logs()
