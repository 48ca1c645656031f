"""The system's browsers, driven by Playwright, and a server for the pages that they load.

    from tests.support.browser import page  # noqa: F401  (in a conftest.py)

    def test_the_page_greets(page):
        page.goto(url)
        expect(page.get_by_role("heading")).to_have_text("Hello")

The `page` fixture skips the test where there is no Chromium, and fails it on an uncaught script error.
"""

import functools
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.waiting import PATIENCE

# Left to itself, Chromium calls its maker's servers.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=PATIENCE * 1000)


def chromium():
    """The headless shell comes first, because it takes less CPU than the whole browser."""
    programs = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return _launched("chromium", programs, args=_FLAGS)


def firefox():
    """This channel drives a stock Firefox, over WebDriver BiDi."""
    return _launched("firefox", ("firefox-esr", "firefox"), channel="moz-firefox")


@contextmanager
def _launched(name, programs, **options):
    """A headless browser. It holds this thread's event loop, so close it before any async test runs."""
    program = next(filter(None, map(shutil.which, programs)), None)
    if program is None:
        pytest.skip(f"{name.capitalize()} is not installed.")
    with (
        sync_playwright() as playwright,
        playwright[name].launch(executable_path=program, **options) as browser,
    ):
        yield browser


def new_context(browser, **options):
    try:
        return browser.new_context(**options)
    except Error as error:
        if "setMediaFeaturesOverride" in error.message:
            pytest.skip("This Firefox is too old for Playwright 1.65 and later.")
        raise


@pytest.fixture
def page():
    with chromium() as browser:
        tab, errors = browser.new_page(), []
        tab.set_default_timeout(PATIENCE * 1000)
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        assert not errors


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def static_site(directory):
    """Serve a folder on loopback, and give its origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_QuietFiles, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
