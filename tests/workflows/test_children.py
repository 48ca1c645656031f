"""`ask` and `map`."""

from tests.support import http, query, until
from tests.workflows.runs import APP, Run


def statuses(run):
    children = f"SELECT status FROM flue_submissions WHERE parent_id = '{run.id}' ORDER BY status"
    return [status for (status,) in query(run.cluster.database_url, children)]


def test_a_map_keeps_to_its_concurrency_shows_progress_and_wakes_once(make_cluster, database_url, model, tag):
    cluster = make_cluster(APP, database_url=database_url, env={"FLUE_LEASE": 30}).start()
    prompts = {name: f"tokens=2 hold=1:1 tag={tag}{name}" for name in "abcde"} | {"f": "fail=400"}
    run = Run(cluster, "batch", {"prompts": prompts, "concurrency": 2}).parked()
    for done, name in enumerate("abc"):
        until(
            lambda done=done: statuses(run) == ["running"] * 2 + ["settled"] * done + ["waiting"] * (4 - done)
        )
        model.release(tag + name)
    until(lambda: run.shown("map-probe")[-1] == {"total": 6, "done": 3})
    for name in "de":
        model.release(tag + name)
    assert run.output() == dict.fromkeys("abcde", "w0 w1") | {"f": "operation_failed"}
    assert run.shown("map-probe")[-1] == {"total": 6, "done": 6, "failed": 1}
    report = run.report()
    assert len(report["attempts"]) == 2
    assert (report["usage"]["requests"], report["totalUsage"]["requests"]) == (0, 5)


def test_retrying_a_failed_run_repeats_only_what_failed(cluster, model, tag):
    prompts = {"good": f"tokens=1 tag={tag}", "bad": f"tokens=2 fail=400:1 tag={tag}x"}
    run = Run(cluster, "batch", {"prompts": prompts, "strict": True})
    assert run.chat.wait(run.id)["outcome"] == "failed"
    run.id = http.post(f"{cluster.url}/admin/submissions/{run.id}/retry").json()["submissionId"]
    assert run.output() == {"good": "w0", "bad": "w0 w1"}
    assert run.did() == ["fetch"] and model.calls(tag)["requests"] == 1


def test_a_retry_keeps_a_child_workflows_finished_steps_and_the_unused_events(cluster):
    run = Run(cluster, "checkout").parked()
    run.event("thanks", "kept")
    run.event("begin")
    for is_fixed in (False, True):
        assert run.chat.wait(run.id)["outcome"] == "failed"
        if is_fixed:
            (cluster.directory / f"{run.name}.fixed").touch()
        run.id = http.post(f"{cluster.url}/admin/submissions/{run.id}/retry").json()["submissionId"]
    assert run.output() == "kept"
    assert run.did() == ["charge"]


def test_aborting_a_run_aborts_its_children_whether_or_not_they_have_started(cluster, tag):
    run = Run(
        cluster, "batch", {"prompts": dict.fromkeys("abc", f"hold=0 tag={tag}"), "concurrency": 1}
    ).parked()
    run.chat.abort()
    assert run.chat.wait(run.id)["outcome"] == "aborted"
    until(lambda: statuses(run) == ["settled"] * 3)


def test_a_deleted_child_is_a_failed_item(cluster, tag):
    prompts = {"first": f"hold=0 tag={tag}", "second": "tokens=1"}
    run = Run(cluster, "batch", {"prompts": prompts, "concurrency": 1}).parked()
    run.chat.child("probe", "first").request("DELETE")
    assert run.output() == {"first": "submission_aborted", "second": "w0"}


def test_a_workflow_can_ask_any_agent_or_workflow_but_a_request_cannot_create_one_under_it(cluster):
    run = Run(cluster, "outer")
    assert run.output() == [{"x": "w0"}, "w0", None]
    assert run.report()["totalUsage"]["requests"] == 2
    assert run.chat.child("secret", "s").request("GET").status_code == 200
    assert run.chat.child("secret", "another").post("hello").status_code == 404


def test_more_runs_can_wait_than_there_are_slots(make_cluster):
    cluster = make_cluster(APP, env={"FLUE_SLOTS": 2, "FLUE_LEASE": 30}).start()
    runs = [Run(cluster, "batch", {"prompts": {"a": "tokens=1", "b": "tokens=1"}}) for _ in range(5)]
    assert [run.output() for run in runs] == [{"a": "w0", "b": "w0"}] * 5


def test_a_run_with_a_long_history_is_not_replayed_for_each_quick_child(cluster):
    run = Run(cluster, "long")
    assert run.output() == ["w0 "] * 3
    assert len(run.report()["attempts"]) == 1


def test_a_run_shows_its_childrens_oldest_requests_without_rereading_its_reply(cluster):
    run = Run(cluster, "refunds", 66).parked()

    def open_ids():
        return [each["toolCallId"] for each in run.chat.request("GET", "/approvals").json()["approvals"]]

    def shows(ids):
        versions = run.shown("approvals")
        return versions and [each["toolCallId"] for each in versions[-1]] == ids

    def approve(call_id):
        assert run.chat.request("POST", f"/approvals/{call_id}", json={"approved": True}).is_success

    ids = until(lambda: len(found := open_ids()) == 66 and found)
    until(lambda: shows(ids[:64]))
    own = f"instance_uid = (SELECT instance_uid FROM flue_submissions WHERE id = '{run.id}')"
    query(cluster.database_url, f"UPDATE flue_batches SET chunks = '!' || chunks WHERE {own}")
    approve(ids[0])
    until(lambda: query(cluster.database_url, f"SELECT 1 FROM flue_batches WHERE {own} AND chunks LIKE '[%'"))
    query(cluster.database_url, f"UPDATE flue_batches SET chunks = ltrim(chunks, '!') WHERE {own}")
    until(lambda: shows(ids[1:65]))
    for call_id in ids[1:]:
        approve(call_id)
    assert (run.output(), run.shown("approvals")[-1]) == (66, [])
