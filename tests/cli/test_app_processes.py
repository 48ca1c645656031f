"""An app behaves in a worker as in any Python service, and what goes wrong there is shown truly."""

import json
import sys
from unittest.mock import Mock
from xml.etree.ElementTree import Element

import pytest
from pydantic_ai import Agent
from redis import Redis

from flue_workers import App
from tests.cli.shop_source import output_of, shop
from tests.support import free_port, http, is_running, until, words

SOURCE = shop(
    """
import asyncio, json, logging.handlers, queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

def note(event):
    with open("events", "a") as events:
        events.write(json.dumps([event, os.getpid()]) + "\\n")

note("import")
asyncio.run(asyncio.sleep(0))
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
records = queue.Queue()
logging.handlers.QueueListener(records, logging.FileHandler("audit.log")).start()
logging.getLogger("audit").addHandler(logging.handlers.QueueHandler(records))

@asynccontextmanager
async def lifespan(app):
    global loop
    loop = asyncio.get_running_loop()
    note("enter")
    yield
    note("leave")

@clerk.tool_plain
async def use_threads() -> list:
    logging.getLogger("audit").warning("used")
    return [await asyncio.wrap_future(pool.submit(os.getpid)), loop is asyncio.get_running_loop()]

leaked = []

@clerk.tool_plain
def leak() -> int:
    leaked.append(b"x" * 500 * 2**20)
    time.sleep(1)  # Sizes are checked at most once a second.
    return os.getpid()

def fetch():
    time.sleep(6)

@clerk.tool_plain
async def slow_lookup() -> str:
    fetch()
    return "found"
""",
    app="App(lifespan=lifespan)",
)
ENV = {"FLUE_LEASE": 1, "FLUE_MAX_PROCESS_BYTES": 500 * 2**20}


@pytest.fixture(scope="module")
def site(open_cluster):
    with open_cluster(env=ENV) as cluster:
        cluster.app = cluster.directory / "shop.py"
        cluster.app.write_text(SOURCE)
        port = free_port()
        flower = cluster.spawn("flower", cluster.app, "--port", port, env={"FLOWER_BASIC_AUTH": "a:b"})
        flower.url = f"http://127.0.0.1:{port}"
        cluster.start()
        with Redis.from_url(cluster.redis_url) as client:
            flower.wait_until(lambda: client.pubsub_numpat(), "Flower to listen")
        cluster.flower_url = flower.url
        yield cluster


def pids(site, event):
    events = map(json.loads, (site.directory / "events").read_text().splitlines())
    return {pid for name, pid in events if name == event}


def test_threads_made_at_import_work_and_the_lifespan_is_on_the_tools_loop(site):
    pid, is_same_loop = output_of(site.conversation("shop"), "use_threads")
    assert is_same_loop
    until(lambda: "used" in (site.directory / "audit.log").read_text())
    assert site.workers[0].pid not in pids(site, "import")
    assert pids(site, "enter") & set(site.workers[0].children()) == {pid}


def test_an_async_tool_that_blocks_the_loop_is_named(site):
    assert output_of(site.conversation("shop"), "slow_lookup") == "found"
    log, line = site.workers[0].log(), SOURCE.splitlines().index("    time.sleep(6)") + 1
    assert log.count("has blocked the event loop") == 1
    assert "slow_lookup" in log
    assert f"shop.py:{line}" in log
    assert "plain `def`" in log
    assert "Redis" not in log


def test_a_process_that_leaks_hands_its_replies_over_and_is_replaced(site, tag):
    running = site.conversation("shop")
    receipt = running.send(f"tokens=6 hold=3:1 tag={tag}")
    running.wait_for_text("w2")
    pid = output_of(site.conversation("shop"), "leak")
    until(lambda: not is_running(pid))
    assert running.wait(receipt)["outcome"] == "completed"
    assert running.text() == words(6)
    assert running.submission(receipt)["attempts"][0]["reason"] == "handed_over"


def test_flower_shows_failed_aborted_and_lost_attempts(site, tag):
    def states(chat, receipt):
        tasks = http.get(f"{site.flower_url}/api/tasks", auth=("a", "b")).json()
        return [tasks.get(each["taskId"], {}).get("state") for each in chat.submission(receipt)["attempts"]]

    chat = site.conversation("shop")
    failed = chat.send("fail=400")
    until(lambda: states(chat, failed) == ["FAILURE"])

    aborted = chat.send("tokens=9 hold=3")
    chat.wait_for_text("w2")
    chat.abort()
    until(lambda: states(chat, aborted) == ["REVOKED"])

    chat = site.conversation("shop")
    lost = chat.send(f"tokens=6 hold=3:1 tag={tag}")
    chat.wait_for_text("w2")
    until(lambda: states(chat, lost) == ["STARTED"])
    site.workers[0].kill()
    site.worker()
    until(lambda: states(chat, lost) == ["FAILURE", "SUCCESS"])


def test_the_lifespan_is_left_at_a_shutdown(site):
    pid, _ = output_of(site.conversation("shop"), "use_threads")
    assert site.workers[-1].terminate() == 0
    assert pid in pids(site, "leave")


def test_plain_celery_imports_an_app_that_it_is_given_by_name_after_the_fork(site):
    source = "from flue_workers.pool.celery_app import create_celery\ncelery = create_celery('shop:app')"
    (site.directory / "tasks.py").write_text(source)
    site.workers[-1].terminate()
    worker = site.spawn("-m", "celery", "-A", "tasks:celery", "worker", program=sys.executable)
    pid, _ = output_of(site.conversation("shop"), "use_threads")
    assert pid in worker.children()
    assert worker.pid not in pids(site, "import")


@pytest.mark.parametrize(
    ("files", "target"),
    [
        ({"pkg/__init__.py": "", "pkg/main.py": "from .names import NAME"}, "pkg/main.py"),
        ({"pkg/main.py": "from . import names\nNAME = names.NAME"}, "pkg/main.py:app"),
        ({"pkg/__init__.py": "", "pkg/main.py": "from pkg.names import NAME"}, "pkg/main.py"),
        ({"pkg/__init__.py": "", "pkg/main.py": "from names import NAME"}, "pkg/main.py"),
        ({"pkg/deep/main.py": "from ..names import NAME"}, "pkg/deep/main.py"),
        ({"pkg/__init__.py": "from .names import NAME"}, "pkg/__init__.py"),
    ],
)
def test_a_file_in_a_package_imports_its_neighbours(machine, files, target):
    for name, text in {"pkg/names.py": "NAME = 'found'", **files}.items():
        (path := machine.directory / name).parent.mkdir(parents=True, exist_ok=True)
        app = (
            "\nfrom flue_workers import App\napp = App()\napp.agent(NAME)" if target.startswith(name) else ""
        )
        path.write_text(text + app)
    show = f"from flue_workers.app_loader import load_app; print(*load_app({target!r}).agents)"
    assert machine.run("-P", "-c", show, program=sys.executable).log() == "found\n"


@pytest.mark.parametrize("given", [Agent, Mock(), Element("agent"), "openai:some-model", lambda: None])
def test_something_that_is_not_an_agent_is_refused_at_once(given):
    with pytest.raises(TypeError, match=r"needs a pydantic_ai\.Agent"):
        App().agent("shop", given)
