"""One tab for a module, wiped between tests. Opening a new one costs more than most tests do."""

import pytest

from tests.support.browser import chromium
from tests.support.waiting import PATIENCE


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        opened = browser.new_context(reduced_motion="reduce").new_page()
        opened.context.set_default_timeout(PATIENCE * 1000)
        yield opened


@pytest.fixture
def page(tab):
    """Fails the test on an uncaught error, or on anything that the page's policy had to block."""
    problems = []
    tab.on("pageerror", lambda error: problems.append(error.stack))
    tab.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    tab.set_viewport_size({"width": 1100, "height": 800})
    tab.emulate_media(color_scheme="light")
    yield tab
    tab.unroute_all()
    tab.evaluate("origin !== 'null' && [sessionStorage, localStorage].forEach(storage => storage.clear())")
    tab.goto("about:blank")
    assert not problems
