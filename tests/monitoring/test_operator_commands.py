"""The operator's commands, run as a user runs them."""

import json

from tests.monitoring.operating import APP, Admin
from tests.support import ROOT, Cluster, free_port, query, words


def run(cluster, *arguments, status=0, **env):
    process = cluster.spawn(*arguments, env={"FLUE_URL": (cluster.apis and cluster.url) or None, **env})
    assert process.wait() == status, process.log()
    return process.log()


def verdicts(report):
    return [tuple(line.split()[:2]) for line in report.splitlines()]


def test_a_key_is_made_listed_and_revoked(cluster):
    holder = Admin(cluster.url, run(cluster, "keys", "create", "by-command").split()[-1])
    assert holder.get("me")["tenant"] == "by-command"
    listed = run(cluster, "keys", "list")
    (key_id,) = [line.split()[0] for line in listed.splitlines() if "by-command" in line]
    assert holder.token not in listed
    run(cluster, "keys", "revoke", key_id)
    assert holder.request("GET", "me").status_code == 401
    assert "no key" in run(cluster, "keys", "revoke", key_id, status=1)
    assert "tenant's name" in run(cluster, "keys", "create", "no spaces", status=1)


def test_a_failure_is_found_explained_retried_and_exported(cluster, tenant, tag):
    chat = tenant.chat()
    failed = chat.send(f"\x1b[2J\nfail=400:1 tag={tag}")
    chat.wait(failed)
    table = run(cluster, "submissions", "list", "--outcome", "failed", FLUE_TOKEN=tenant.token)
    assert [line.split()[0] for line in table.splitlines()] == ["ID", failed["submissionId"]]
    assert "\x1b" not in table
    assert run(cluster, "submissions", "why", failed["submissionId"]).startswith("failed: The reply failed")
    assert (
        chat.wait(run(cluster, "submissions", "retry", failed["submissionId"]).strip())["outcome"]
        == "completed"
    )
    uid = json.loads(run(cluster, "instances", "--tenant", tenant.name, "--json"))["uid"]
    assert json.loads(run(cluster, "export", uid))["messages"][-1]["parts"][0]["text"] == words(3)


def test_waiting_work_is_explained_and_aborted(cluster, tenant):
    chat = tenant.chat("unserved")
    waiting = chat.send("hello")["submissionId"]
    assert "No live worker serves the agent 'unserved'" in run(cluster, "submissions", "why", waiting)
    run(cluster, "submissions", "abort", waiting)
    assert chat.wait(waiting)["outcome"] == "aborted"


def test_a_refusal_or_an_absent_api_is_one_line_that_says_what_to_check(cluster):
    assert run(cluster, "instances", status=1, FLUE_TOKEN="wrong").endswith("Check FLUE_TOKEN.\n")
    assert run(cluster, "instances", "--url", f"http://127.0.0.1:{free_port()}", status=1).endswith(
        "--url.\n"
    )


def test_doctor_passes_a_healthy_deployment_and_names_an_unserved_agent(cluster):
    report = run(cluster, "doctor")
    assert [subject for verdict, subject in verdicts(report) if verdict == "ok"] == [
        "ledger",
        "schema",
        "workers",
        "redis",
        "beat",
    ]
    (problem,) = [
        line for line in run(cluster, "doctor", ROOT / APP, status=1).splitlines() if "problem" in line
    ]
    assert "'unserved'" in problem and "--queues elsewhere" in problem


def test_doctor_says_what_to_fix_and_changes_nothing(sqlite_url, tmp_path):
    (app := tmp_path / "keyless.py").write_text(
        "from pydantic_ai import Agent\nfrom flue_workers import App\n"
        "app = App()\napp.agent('a', Agent('openai:gpt-5', defer_model_check=True))\n"
    )
    with Cluster(database_url=sqlite_url, redis_url=f"redis://:hush@127.0.0.1:{free_port()}") as broken:
        report = run(broken, "doctor", app, status=1)
        assert [subject for verdict, subject in verdicts(report) if verdict == "problem"] == [
            "schema",
            "redis",
            "models",
        ]
        assert all(cure in report for cure in ("flue-workers migrate", "FLUE_REDIS_URL", "OPENAI_API_KEY"))
        assert "hush" not in report
        assert query(sqlite_url, "SELECT name FROM sqlite_master") == []
        run(broken, "migrate")
        assert "flue-workers worker APP" in run(broken, "doctor", status=1)
