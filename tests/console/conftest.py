"""One deployment for the package, and one tab for a module. Opening a tab costs more than most tests do."""

import os

import pytest
from playwright.sync_api import expect

from tests.console.using import APP, TOKEN, admin, sign_in
from tests.support import Conversation
from tests.support.browser import chromium, firefox, new_context
from tests.support.waiting import PATIENCE


@pytest.fixture(scope="package")
def cluster(open_cluster):
    with open_cluster(APP, token=TOKEN) as cluster:
        yield cluster.start()


@pytest.fixture(scope="module")
def tab(request):
    name = getattr(request, "param", os.environ.get("CONSOLE_BROWSER", "chromium"))
    with {"chromium": chromium, "firefox": firefox}[name]() as browser:
        opened = new_context(browser, reduced_motion="reduce").new_page()
        opened.context.set_default_timeout(PATIENCE * 1000)
        yield opened


@pytest.fixture
def page(tab):
    """Fails the test on an uncaught error, or on anything that the page's policy had to block."""
    problems = []
    tab.on("pageerror", lambda error: problems.append(error.stack))
    tab.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    tab.set_viewport_size({"width": 1100, "height": 800})
    yield tab
    tab.unroute_all()
    tab.evaluate("origin !== 'null' && [sessionStorage, localStorage].forEach(storage => storage.clear())")
    tab.goto("about:blank")
    assert not problems


@pytest.fixture
def key(cluster, tag):
    """A key for a tenant of this test's own, so that its lists hold nothing else."""
    return admin(cluster, "POST", "/keys", json={"tenant": tag}).json()


@pytest.fixture
def chat(cluster, key):
    return Conversation.at(cluster.url, "clerk", "ada", token=key["key"])


@pytest.fixture
def another(cluster, key):
    """Makes more conversations in the same tenant."""
    return lambda name, agent="clerk": Conversation.at(cluster.url, agent, name, token=key["key"])


@pytest.fixture
def visit(page, cluster, key):
    """Open a place in the console, signed in with the tenant's key unless given another secret."""

    def open_at(place, secret=key["key"]):
        page.goto(f"{cluster.url}/console#{place}")
        sign_in(page, secret)
        expect(page.get_by_role("navigation", name="Sections")).to_be_visible()

    return open_at
