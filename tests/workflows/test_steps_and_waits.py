"""What a workflow's code sees when it is replayed."""

import json

import pytest

from tests.support import http, query, until
from tests.workflows.runs import APP, Run, did


def test_a_replay_gets_the_same_types_and_errors_and_repeats_no_step(make_cluster, database_url):
    cluster = make_cluster(APP, database_url=database_url, env={"FLUE_LEASE": 30}).start()
    run = Run(cluster, "typed", {"item": "tea"}).parked()
    assert run.event("note", "hello")
    tags = ["pack", "No more restock. 3", "hello", "Order"]
    assert run.output() == {"order": {"item": "tea", "count": 1}, "at": "2027-01-01T00:00:00Z", "tags": tags}
    assert run.did() == ["pack", "restock"]


@pytest.mark.parametrize(
    ("workflow", "text", "cause"),
    [
        ("typed", '{"count": "many"}', "input.item"),
        ("typed", "", "needs an `input`"),
        ("typed", "tea", "as JSON"),
    ],
)
def test_a_wrong_input_is_refused_and_creates_nothing(cluster, workflow, text, cause):
    chat = cluster.conversation(workflow)
    response = chat.post(text)
    assert response.status_code == 400 and cause in response.json()["error"]["message"]
    assert chat.request("GET").status_code == 404


def test_a_replay_repeats_no_effect(cluster):
    run = Run(cluster, "effects").parked()
    until(lambda: run.did() == ["ping"])
    run.event("go")
    assert run.output() == "a"
    state = f"SELECT state FROM flue_instances WHERE path = '/agents/effects/{run.name}'"
    assert json.loads(query(cluster.database_url, state)[0][0]) == {"count": 1, "queue": []}
    assert run.shown("stage") == ["begun", "ended"]
    assert run.did() == ["ping", "clean-up"]
    assert run.chat.request("GET", "/children").json()["children"] == []
    assert run.chat.request("GET", "/schedules").json() == {"schedules": []}


def test_parallel_branches_each_keep_their_own_effects_in_any_order(cluster):
    run = Run(cluster, "branches")
    for times, name in enumerate("cab", start=1):
        run.parked(times).event(name)
    assert run.output() == ["c", "a", "b"]


def test_an_event_may_arrive_before_its_wait_and_a_spare_one_does_not_outlive_the_run(cluster):
    run = Run(cluster, "race").parked()
    assert [run.event("end") for _ in range(2)] == [False, False]
    run.event("left", "won")
    assert run.output() == ["won"]
    run.id = run.chat.send("")["submissionId"]
    run.parked().event("left", "again")
    assert run.parked(2).event("end")


def test_the_loser_of_a_race_loses_again_in_a_replay(cluster):
    run = Run(cluster, "race").parked()
    run.event("right", "won")
    assert not run.parked(2).event("left", "late")
    run.event("end")
    assert run.output() == ["won"]


def test_a_race_has_the_same_winner_when_its_loser_has_ended_too(cluster):
    run = Run(cluster, "open-race").parked()
    run.event("nudge")
    run.parked(2).event("reply")
    assert run.output() is False


def test_a_step_that_lost_a_race_does_not_start_again(cluster):
    run = Run(cluster, "step-race", True)
    until(run.did)
    run.event("enough")
    run.parked().event("end")
    assert run.chat.wait(run.id)["outcome"] == "completed"
    assert run.did() == ["begun", "stopped"]


def test_a_step_does_not_outlive_its_run(cluster):
    run = Run(cluster, "step-race", False)
    until(run.did)
    run.chat.abort()
    until(lambda: run.did() == ["begun", "stopped"])


def test_a_run_is_not_parked_while_the_task_that_began_a_wait_is_at_work(cluster):
    run = Run(cluster, "meanwhile").parked()
    assert run.did() == ["sent"]


def test_an_edit_is_not_repeated_when_another_branch_replays_its_item(cluster):
    run = Run(cluster, "pool").parked()
    run.event("end")
    assert run.output() == 4


def test_a_callbacks_branches_keep_their_own_results_and_it_outlives_its_schedule(cluster):
    run = Run(cluster, "pool").parked()
    run.chat.request("POST", "/schedules", json={"callback": "twins", "delay": 0, "key": "twins"})
    assert until(run.did) == ["ab"]


def test_a_wait_ends_while_another_branch_is_in_a_step(cluster):
    run = Run(cluster, "beside")
    until(lambda: run.did() == ["w0 w1"])
    (cluster.directory / f"{run.name}.go").touch()
    assert run.output() == [None, "w0 w1"]
    assert len(run.report()["attempts"]) == 1


def test_a_sleeping_run_holds_no_slot_and_its_clock_is_stopped(cluster):
    run = Run(cluster, "sleepy", 86_400).parked()
    assert "deadline" not in run.report()
    assert [each["reason"] for each in run.report()["attempts"]] == ["waiting"]
    assert http.get(f"{cluster.url}/admin/approvals").json()["approvals"] == []
    query(
        cluster.database_url,
        f"UPDATE flue_waits SET expires_at = 1, due_at = 1 WHERE submission_id = '{run.id}'",
    )
    assert run.output() == "timed out"


@pytest.mark.parametrize("backoff", [0, 1.5], ids=["in place", "parked"])
def test_a_step_is_retried_with_one_key(cluster, backoff):
    run = Run(cluster, "flaky", backoff)
    assert run.output() == 3
    assert len(run.did()) == 3 and len(set(run.did())) == 1
    assert len(run.report()["attempts"]) == (2 if backoff else 1)


@pytest.mark.parametrize(
    ("what", "cause"),
    [
        *((what, "used twice") for what in ("step", "ask", "shared wait", "ask after cancel")),
        ("result", "cannot be stored"),
        ("no prompt", "has no prompt"),
    ],
)
def test_a_misuse_names_its_cause(cluster, what, cause):
    chat = cluster.conversation("misuse")
    chat.wait(chat.send(what))
    assert cause in chat.text()
    assert did(cluster, chat.url.rpartition("/")[2]) == ["ran"] * (what == "result")


def test_a_rerun_tool_can_wait_and_any_other_is_told_the_cure(cluster):
    chat = cluster.conversation("waiter")
    receipt = chat.send("tool=await_word:{} tool=nap:{}")
    until(lambda: chat.submission(receipt)["status"] == "waiting")
    chat.request("POST", "/events/word", json="hello")
    assert chat.wait(receipt)["outcome"] == "completed"
    waited, refused = (tool["output"] for tool in chat.tools())
    assert waited == "hello" and '"on_interrupt": "rerun"' in refused
    assert did(cluster, chat.url.rpartition("/")[2]) == ["first"]


def test_a_callback_that_is_scheduled_by_rest_can_wait_and_ask(cluster):
    run = Run(cluster, "effects").parked()
    made = run.chat.request("POST", "/schedules", json={"callback": "patient", "payload": "said", "delay": 0})
    assert made.status_code == 201, made.text
    waiting = (
        f"SELECT 1 FROM flue_submissions WHERE schedule_id = '{made.json()['id']}' AND status = 'waiting'"
    )
    until(lambda: query(cluster.database_url, waiting))
    run.event("word", "hello")
    until(lambda: "said hello True" in run.did())
    assert run.did().count("first") == 1


def test_schedules_are_listed_made_and_cancelled_by_rest(cluster):
    chat = Run(cluster, "effects").parked().chat
    asked = {"callback": "ping", "cron": "@daily", "timezone": "europe/paris", "key": "nightly"}
    made = chat.request("POST", "/schedules", json=asked).json()
    later = chat.request("POST", "/schedules", json={"callback": "ping", "at": "2090-01-01T00:00:00Z"}).json()
    assert made["timezone"] == "Europe/Paris"
    assert chat.request("GET", "/schedules").json()["schedules"][-2:] == [made, later]
    assert [chat.request("DELETE", f"/schedules/{made['id']}").json()["cancelled"] for _ in "12"] == [
        True,
        False,
    ]
    for wrong in ({"callback": "absent", "delay": 1}, {"callback": "ping"}, asked | {"timeZone": "UTC"}):
        assert chat.request("POST", "/schedules", json=wrong).status_code == 400
