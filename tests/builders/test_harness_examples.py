"""Compaction, skills, a sandboxed workspace and MCP, on the Pydantic AI release that the harness pins."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tests.builders.helpers import answer, asked, example_env, gpt_4o, outcome, replace_worker, shown_to, tool
from tests.support import ROOT, Cluster, RedisServer, until, words

HARNESS = ROOT / ".tools/harness"

pytestmark = [
    pytest.mark.skipif(not HARNESS.exists(), reason="./ops/test installs pydantic-ai-harness"),
    pytest.mark.timeout(300),
]


def can_sandbox():
    trial = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", "true"]
    return shutil.which("bwrap") and subprocess.run(trial, capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def killed(postgres_server, model):
    """A conversation with each example, all of them cut off by the death of one worker."""
    env = example_env(model) | {"PYTHONPATH": f"{HARNESS}{os.pathsep}{ROOT}"}
    url = postgres_server.create_database()
    with (
        RedisServer() as redis,
        Cluster(
            "tests.builders.harness_agents:app", database_url=url, redis_url=redis.url, env=env
        ) as cluster,
    ):
        # A true exec, since a forked process has the other Pydantic AI loaded already.
        for process in (cluster.api(exec=True, wait=False), cluster.worker(exec=True, wait=False)):
            cluster.wait_until_ready(process)
        chats = {
            name: cluster.conversation(name) for name in ("companion", "skilled", "storekeeper", "coder")
        }
        receipts = {name: begin(chats[name], cluster, model) for name, begin in BEGINNINGS.items()}
        replace_worker(cluster, exec=True)
        yield SimpleNamespace(cluster=cluster, chats=chats, receipts=receipts)
    postgres_server.drop_database(url)


def outgrow(chat, cluster, model):
    chat.ask("tag=harness-early " + "Tell me more. " * 400)
    model.queue("harness-full", gpt_4o("Quite.", prompt_tokens=30_000))
    chat.ask("tokens=2")
    chat.ask("tag=harness-full")
    receipt = chat.send("tokens=4 hold=2:1 tag=harness-long")
    chat.wait_for_text("w1", receipt)
    return receipt


def load_skill(chat, cluster, model):
    receipt = chat.send(f"{tool('load_capability', id='returns')} tokens=4 hold=2:2 tag=harness-skill")
    chat.wait_for_text("w1")
    return receipt


def ask_to_reorder(chat, cluster, model):
    receipt = chat.send(f"{tool('in_stock', item='kettle')} {tool('reorder', item='kettle', count=5)}")
    asked(chat)
    return receipt


def start_command(chat, cluster, model):
    if not can_sandbox():
        return None
    chat.ask(tool("write_file", path="notes.txt", content="kept"))
    # It ends by itself once the test lets it, or at the latest after two minutes.
    wait = "for i in $(seq 1200); do [ -e go -o ! -e notes.txt ] && break; sleep 0.1; done"
    receipt = chat.send(tool("run_command", command=f"echo ran >> runs.txt; {wait}", timeout_seconds=120))
    until(lambda: list(cluster.directory.glob("workspaces/*/runs.txt")))
    return receipt


BEGINNINGS = {
    "companion": outgrow,
    "skilled": load_skill,
    "storekeeper": ask_to_reorder,
    "coder": start_command,
}


def resumed(killed, name):
    chat = killed.chats[name]
    assert outcome(chat, killed.receipts[name]) == "completed"
    return chat


def test_the_harnesss_summary_is_stored_and_made_once(killed, model):
    chat = resumed(killed, "companion")
    assert chat.text() == words(4)
    assert "Tell me more." not in str(shown_to(model, "harness-long"))
    assert "Tell me more." in chat.history()["messages"][0]["parts"][0]["text"]
    tags = ("harness-early", "harness-full", "harness-long")
    requests = [body["messages"] for tag in tags for body in model.requests(tag)]
    (summarising,) = [
        messages
        for messages in requests
        if any("Tell me more." in str(each) and "tokens=2" in str(each) for each in messages)
    ]
    assert "from which an assistant will continue" not in str(summarising)


def test_a_loaded_skill_stays_loaded(killed, model):
    chat = resumed(killed, "skilled")
    assert (chat.text(), [part["state"] for part in chat.tools()]) == (words(4), ["output-available"])
    first, *_, last = map(str, model.requests("harness-skill"))
    assert ("within 30 days" in first, last.count("within 30 days")) == (False, 1)


def test_an_mcp_tool_waits_for_approval_and_runs_once(killed):
    answer(killed.chats["storekeeper"], *asked(killed.chats["storekeeper"]))
    chat = resumed(killed, "storekeeper")
    assert [part["output"] for part in chat.tools()] == [3, "Ordered 5."]
    assert (killed.cluster.directory / "reorders.txt").read_text() == "5 'kettle'\n"


def test_a_workspace_outlives_its_worker_and_a_cut_off_command_is_not_repeated(killed):
    if killed.receipts["coder"] is None:
        pytest.skip("bubblewrap is missing, or may not make user namespaces here")
    chat = resumed(killed, "coder")
    (directory,) = killed.cluster.directory.glob("workspaces/*")
    (directory / "go").touch()
    assert "interrupted" in chat.tools()[0]["errorText"]
    chat.ask(tool("run_command", command="cat notes.txt runs.txt; echo x > ../outside.txt"))
    assert ("keptran" in chat.tools()[0]["output"], (directory / "runs.txt").read_text()) == (True, "ran\n")
    assert not (directory.parent / "outside.txt").exists()
    other = killed.cluster.conversation("coder")
    other.ask(tool("list_directory"))
    assert "notes.txt" not in other.tools()[0]["output"]
