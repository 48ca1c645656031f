"""Deadlines and aborts hold over code that will not stop."""

import pytest

from flue_workers import App
from flue_workers.pool.celery_app import create_celery
from flue_workers.settings import Settings
from tests.faults.site import call, ending, expect_exit, expect_hang_up, reasons, tool_results
from tests.support import until, words

STUCK = ["swallow_cancellation", "sleep_in_a_thread", "block_the_loop", "hold_the_gil"]


@pytest.mark.parametrize("tool", STUCK)
def test_the_deadline_holds_and_the_stuck_process_is_reclaimed(site, model, tag, tool):
    neighbour, chat = site.chat("fragile"), site.chat("hasty")
    beside = neighbour.send(f"tokens=6 hold=3:1 tag={tag}")
    neighbour.wait_for_text("w2")
    receipt = chat.send(call(tool))
    pid = site.wait_for(chat, "stuck")["pid"]

    assert ending(chat, receipt) == "submission_timeout"
    expect_exit(pid)
    assert reasons(chat, receipt) == ["submission_timeout"]
    # It had one attempt to spend, so its move to another process was free.
    assert ending(neighbour, beside) == "completed"
    assert neighbour.text() == words(6)
    site.assert_sound(chat, neighbour)


def test_a_result_that_comes_after_the_deadline_is_dropped(site):
    keeper, chat = site.chat(), site.chat("hasty")
    kept = keeper.send(call("charge", gate="end"))  # A running tool keeps the retired process alive.
    site.wait_for(keeper, "charge")
    assert ending(chat, chat.send(call("swallow_cancellation"))) == "submission_timeout"
    settled = chat.updates()

    site.open(chat, "deaf")
    site.wait_for(chat, "woke")
    site.open(keeper, "end")
    assert ending(keeper, kept) == "completed"
    assert chat.updates() == settled
    assert not site.sql("SELECT path FROM flue_instances WHERE agent = 'child'")
    site.assert_sound(chat, keeper)


def test_new_work_does_not_wait_behind_a_blocked_loop(site):
    blocker, chat = site.chat("curt"), site.chat("fragile")
    blocked = blocker.send(call("block_the_loop"))
    pid = site.wait_for(blocker, "stuck")["pid"]

    assert chat.ask() == words(3)
    assert pid in site.workers[0].children()
    assert blocker.abort()
    assert ending(blocker, blocked) == "submission_aborted"
    site.kill_pool_process(pid)
    site.assert_sound(chat, blocker)


@pytest.mark.parametrize("tool", ["swallow_cancellation", "sleep_in_a_thread"])
def test_tool_timeout_holds_over_a_tool_that_cannot_be_cancelled(site, model, tag, tool):
    chat = site.chat("impatient")
    assert chat.ask(f"{call(tool)} tag={tag}") == words(3)
    assert "did not finish within 0.5 s" in tool_results(model, tag)[0]
    if tool == "swallow_cancellation":
        expect_exit(site.wait_for(chat, "stuck")["pid"])
    site.assert_sound(chat)


def test_an_ignored_abort_settles_at_the_deadline(site):
    chat = site.chat("hasty")
    receipt = chat.send(call("swallow_cancellation"))
    pid = site.wait_for(chat, "stuck")["pid"]
    assert chat.abort()
    assert ending(chat, receipt) == "submission_aborted"
    [(overrun,)] = site.sql(
        f"SELECT settled_at - ready_at - timeout FROM flue_submissions WHERE id = '{receipt['submissionId']}'"
    )
    assert overrun > -0.5
    expect_exit(pid)
    site.assert_sound(chat)


def test_an_ignored_abort_settles_after_abort_grace(site):
    chat = site.chat("curt")
    receipt = chat.send(call("swallow_cancellation"))
    pid = site.wait_for(chat, "stuck")["pid"]
    assert chat.abort()
    assert ending(chat, receipt) == "submission_aborted"
    expect_exit(pid)
    site.assert_sound(chat)


def test_a_tool_that_shrugs_off_an_abort_does_not_keep_the_reply_going(site, model, tag):
    chat = site.chat()
    receipt = chat.send(f"{call('shrug_off_cancellation')} {call('charge')} tag={tag}")
    site.wait_for(chat, "stuck")
    assert chat.abort()
    assert ending(chat, receipt) == "submission_aborted"
    assert model.calls(tag)["requests"] == 1
    assert not site.effects(chat, "charge")
    site.assert_sound(chat)


@pytest.mark.parametrize("moment", ["before the first token", "streaming", "in a tool", "waiting"])
def test_an_abort_ends_the_reply_and_spares_the_next_message(site, model, tag, moment):
    chat = site.chat()
    script, has_come = {
        "before the first token": ("hold=0:1", lambda: model.calls(tag)["held"]),
        "streaming": ("hold=2", lambda: "w1" in chat.text()),
        "in a tool": (call("charge", gate="never"), lambda: site.effects(chat, "charge")),
        "waiting": (call("refund"), lambda: chat.submission(receipt)["status"] == "waiting"),
    }[moment]
    receipt = chat.send(f"{script} tag={tag}")
    until(has_come, moment)

    assert chat.abort()
    after = chat.send("tokens=4")
    assert ending(chat, receipt) == "submission_aborted"
    assert ending(chat, after) == "completed"
    assert chat.text(after) == words(4)
    expect_hang_up(model, tag)
    assert not site.effects(chat, "refund")
    site.assert_sound(chat)


@pytest.mark.parametrize("terminate", [False, True])
def test_revoking_an_attempt_aborts_its_submission_with_no_retry(site, model, tag, terminate):
    chat = site.chat()
    receipt = chat.send(f"hold=2 tag={tag}")
    chat.wait_for_text("w1")
    [(task_id,)] = site.sql("SELECT task_id FROM flue_attempts WHERE ended_at IS NULL")
    with create_celery(App(), Settings(database_url=site.database_url, redis_url=site.redis_url)) as celery:
        celery.control.revoke(task_id, terminate=terminate)  # What Flower's two buttons call.

    assert ending(chat, receipt) == "submission_aborted"
    expect_hang_up(model, tag)
    site.assert_sound(chat)
    assert reasons(chat, receipt) == ["submission_aborted"]
    assert model.calls(tag)["requests"] == 1


def test_aborts_deadlines_and_recovery_act_while_every_slot_is_busy(open_site, model, tag):
    with open_site(env={"FLUE_SLOTS": 1, "FLUE_LEASE": 60}) as site:
        site.start()
        busy, patient, aborted, late = (site.chat(name) for name in ("sturdy", "fragile", "sturdy", "hasty"))
        running = busy.send(call("look_up", gate="never"))
        pid = site.wait_for(busy, "look_up")["pid"]
        waiting, withdrawn, overdue = patient.send(), aborted.send(), late.send()

        assert aborted.abort()
        assert ending(aborted, withdrawn) == "submission_aborted"
        assert "waiting for a free slot" in late.wait(overdue)["error"]["message"]
        site.kill_pool_process(pid)
        site.wait_for(busy, "look_up", 2)
        assert patient.submission(waiting)["status"] == "queued"
        assert busy.abort()
        assert ending(busy, running) == "submission_aborted"
        assert ending(patient, waiting) == "completed"
        assert reasons(patient, waiting) == ["completed"]
        site.assert_sound(busy, patient, aborted, late)
