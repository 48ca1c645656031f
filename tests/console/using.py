"""What the console's tests share."""

import base64
import json

import pytest

from tests.support import http

APP = "tests.console.shop:app"
TOKEN = "operator-secret"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
REFUND = 'tool=refund:{"amount":5}'


#: Runs a test in Firefox too. `CONSOLE_BROWSER=firefox` moves the other tests there.
in_both_browsers = pytest.mark.parametrize("tab", ["chromium", "firefox"], indirect=True)


def admin(cluster, method, path, **options):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return http.request(method, f"{cluster.url}/admin{path}", headers=headers, **options).raise_for_status()


def sign_in(page, secret):
    page.get_by_label("Token or key").fill(secret)
    page.keyboard.press("Enter")


def say(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def reply(page):
    return page.get_by_role("article", name="Reply").last


def reply_text(page):
    return reply(page).locator("> .markdown")


def place_of(receipt, tab=""):
    return f"/conversations/{receipt['uid']}/{tab}"


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]}


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def open_requests(chat):
    return chat.request("GET", "/approvals").json()["approvals"]
