"""Workers are replaced while they have work."""

import pytest

from tests.faults.site import call, ending, reasons, streamed_text, tool_results
from tests.support import until, words

DEPLOYS = 20


@pytest.fixture
def start_site(open_site):
    return lambda **env: open_site(env={"FLUE_LEASE": 60} | env)


@pytest.mark.timeout(300)
def test_twenty_deploys_over_one_submission_spend_no_attempt(start_site, model, tag):
    with start_site() as site:
        chat = site.start().chat("fragile")
        receipt = chat.send(f"tokens={DEPLOYS + 1} hold=1:{DEPLOYS} tag={tag}")
        for deploy in range(DEPLOYS):
            chat.wait_for_text(f"w{deploy} ")
            site.workers[-1].terminate(wait=False)
            site.worker(wait=False)
        assert ending(chat, receipt) == "completed"
        assert chat.text() == streamed_text(chat) == words(DEPLOYS + 1)
        assert model.calls(tag)["words_sent"] == DEPLOYS + 1
        assert set(reasons(chat, receipt)) == {"handed_over", "completed"}
        assert [worker.wait() for worker in site.workers[:-1]] == [0] * DEPLOYS
        site.assert_sound(chat)


def test_a_leaving_worker_finishes_its_tools_and_takes_no_more_work(start_site, model, tag):
    with start_site() as site:
        old, chat, newer = site.start().workers[0], site.chat("fragile"), site.chat()
        receipt = chat.send(f"{call('charge', gate='end')} rounds=2 tag={tag}")
        site.wait_for(chat, "charge")
        old.terminate(wait=False)
        until(lambda: site.sql("SELECT id FROM flue_workers WHERE draining"))
        waiting = newer.send()
        site.open(chat, "end")
        assert old.wait() == 0
        assert [part["state"] for part in chat.tools()] == ["output-available"]
        assert not reasons(newer, waiting)

        site.worker()
        assert ending(chat, receipt) == ending(newer, waiting) == "completed"
        assert tool_results(model, tag) == ["charged", "charged"]
        assert len({effect["pid"] for effect in site.effects(chat, "charge")}) == 2
        site.assert_sound(chat, newer)


def test_work_outlives_the_grace_period_and_a_release_that_lacks_its_tool_or_agent(start_site, model, tag):
    with start_site(FLUE_SHUTDOWN_GRACE=0.5) as site:
        old = site.start().workers[0]
        toolless, deaf, orphan = site.chat("fragile"), site.chat("fragile"), site.chat("withdrawn")
        receipts = {
            toolless: toolless.send(f"{call('withdrawn')} tag={tag}"),
            deaf: deaf.send(f"{call('swallow_cancellation')} tag={tag}-deaf"),
        }
        orphaned = orphan.send(f"hold=1:1 tag={tag}-orphan")
        site.wait_for(toolless, "withdrawn")
        site.wait_for(deaf, "stuck")
        orphan.wait_for_text("w0")
        assert old.terminate() == 0

        site.worker(env={"NEXT_RELEASE": 1})
        for chat, receipt in receipts.items():
            assert ending(chat, receipt) == "completed"
            assert [part["state"] for part in chat.tools()] == ["output-error"]
        assert "Unknown tool" in tool_results(model, tag)[0]
        assert "outcome is unknown" in tool_results(model, f"{tag}-deaf")[0]

        hasty = site.chat("withdrawn-hasty")
        error = hasty.wait(hasty.send())["error"]
        assert error["type"] == "submission_timeout"
        assert "No worker serves the agent 'withdrawn-hasty'" in error["message"]
        assert reasons(orphan, orphaned) == ["handed_over"]

        site.worker()
        assert ending(orphan, orphaned) == "completed"
        assert orphan.text() == words(3)
        site.assert_sound(toolless, deaf, orphan)
