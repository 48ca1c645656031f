"""`dev` serves an edit without a restart, and goes on serving through a bad one."""

import os
import signal
from types import SimpleNamespace

import psutil
import pytest

from flue_workers.cli.dev.watcher import Watcher
from tests.cli.shop_source import output_of, shop
from tests.support import Cluster, until, words

MAIN = shop("""
from pathlib import Path
from .prices import price

clerk.tool_plain(price)
GREETING = Path(__file__).with_name("greeting.md").read_text()
clerk.tool_plain(lambda: GREETING, name="greet")
""")
REFUSED = "Not reloaded"


def prices(value):
    return f"def price() -> int:\n    return {value}\n"


@pytest.fixture(scope="module")
def project(model):
    with Cluster(model=model, env={"PYTHONDONTWRITEBYTECODE": None}) as cluster:
        package = cluster.directory / "store"
        package.mkdir()
        for name, text in {"main.py": MAIN, "prices.py": prices(1), "greeting.md": "Hello"}.items():
            (package / name).write_text(text)
        cluster.dev(app=package / "main.py").wait_for_log("reloads when you save")
        yield cluster


def save(project, name, text, expect="Reloaded after"):
    dev = project.processes[0]
    before = len(dev.log())
    (project.directory / "store" / name).write_text(text)
    dev.wait_until(lambda: expect in dev.log()[before:], expect)
    return dev.log()[before:]


def test_an_edit_is_served_and_a_running_reply_carries_on(project, tag):
    chat, running = project.conversation("shop"), project.conversation("shop")
    receipt = running.send(f"tokens=6 hold=3:1 tag={tag}")
    running.wait_for_text("w2")
    for value in (2, 3):
        assert "prices.py" in save(project, "prices.py", prices(value))
        assert output_of(chat, "price") == value
    assert running.wait(receipt)["outcome"] == "completed"
    assert running.text() == words(6)
    assert running.submission(receipt)["attempts"][0]["reason"] == "handed_over"


def test_a_prompt_file_and_a_new_agent_are_picked_up(project):
    save(project, "greeting.md", "Bonjour")
    assert output_of(project.conversation("shop"), "greet") == "Bonjour"
    save(project, "main.py", MAIN + "app.agent('second', clerk)\n")
    assert project.conversation("second").ask("tokens=2") == words(2)


def test_a_bad_edit_shows_its_error_and_the_last_good_code_serves(project):
    chat = project.conversation("shop")
    save(project, "prices.py", prices(4))
    assert "(prices.py, line 2)" in save(project, "prices.py", prices("("), REFUSED)
    assert "at line 3 of prices.py: KeyError" in save(project, "prices.py", prices(5) + "{}['x']", REFUSED)
    assert "crashed" in save(project, "prices.py", "import os\nos._exit(1)", REFUSED)
    assert output_of(chat, "price") == 4

    # The error is in a folder that no good version has imported from.
    (project.directory / "store/tables").mkdir()
    (project.directory / "store/tables/euro.py").write_text("def price(")
    save(project, "prices.py", "from .tables.euro import price", REFUSED)
    save(project, "tables/euro.py", prices(6))
    assert output_of(chat, "price") == 6


def test_a_lifespan_that_fails_leaves_the_last_good_code(project):
    broken = "def lifespan(app):\n    raise OSError('no database')\napp.lifespan = lifespan\n"
    assert "no database" in save(project, "main.py", MAIN + broken, REFUSED)
    assert project.conversation("shop").ask("tokens=2") == words(2)
    save(project, "main.py", MAIN)


def test_old_processes_leave(project):
    dev = project.processes[0]
    until(lambda: len(psutil.Process(dev.pid).children()) == 5, "the janitor, Redis, Flower, API and worker")
    dev.signal(signal.SIGINT, group=True)
    assert dev.wait() == 0
    until(lambda: not dev.group())
    assert "Requeuing" not in dev.log()
    assert "Registered tasks" not in dev.log()


def test_a_file_that_is_saved_before_it_is_watched_counts_as_changed(tmp_path):
    (old := tmp_path / "main.py").touch()
    (saved := tmp_path / "tools.py").touch()
    os.utime(old, (1, 1))
    watcher = Watcher(SimpleNamespace(files={str(old)}, started_at=2))
    assert until(watcher.changes) == [saved]
