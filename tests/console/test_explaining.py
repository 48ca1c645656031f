"""The console says why a reply failed, waits or stopped early."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.console.using import REFUND, button, place_of, reply, reply_text
from tests.support import Raw, chat_stream, words


def test_the_inbox_shows_one_cause_for_many_failures_and_the_line_that_raised_it(page, visit, another):
    for name in ("one", "two"):
        chat = another(name, "broken")
        chat.wait(chat.send("Hello"))
    visit("/inbox")
    failures = page.get_by_role("article", name="2 failures of broken")
    expect(failures).to_contain_text("KeyError: 'tone'")
    failures.get_by_text("Traceback").click()
    expect(failures).to_contain_text(re.compile(r'shop\.py", line \d+'))


def test_a_span_opens_onto_its_cause_and_what_was_sent(page, visit, another):
    chat = another("one", "courier")
    chat.wait(receipt := chat.send('tool=weigh:{"parcel":"P-9"}'))
    visit(place_of(receipt, "timeline"))
    spans = page.locator(".span-row")
    expect(spans).to_have_count(3)
    spans.nth(1).click()
    expect(spans.nth(1)).to_contain_text("KeyError: 'P-9'")
    spans.nth(2).click()
    expect(spans.nth(2)).to_contain_text(
        re.compile(r"Deliver parcels\..*\[tool-call weigh\].*Tools offered", re.S)
    )


def test_a_reply_that_waits_for_its_provider_says_why_and_for_how_long(page, visit, chat, model, tag):
    model.queue(tag, Raw.json({"error": {"message": "Slow down."}}, 429, {"Retry-After": "50"}))
    receipt = chat.send(f"tag={tag}")
    visit(place_of(receipt))
    waiting = re.compile(r"HTTP 429\. Try 2 starts in [\d.]+ (s|min)\.")
    expect(reply(page).get_by_role("status")).to_have_text(waiting)
    page.get_by_role("link", name="Timeline").click()
    expect(page.get_by_text(re.compile("provider again. It goes on in"))).to_be_visible()
    page.locator(".span-row").click()
    expect(page.locator(".span-row")).to_contain_text(re.compile("failed · next try after.*Slow down", re.S))
    button(page, "Abort").click()
    page.get_by_role("link", name="Chat", exact=True).click()
    expect(page.get_by_text("The submission was aborted.")).to_be_visible()
    expect(page.get_by_text(waiting)).to_be_hidden()


def test_a_reply_that_was_cut_short_and_a_request_that_expired_read_as_such(page, visit, another, model, tag):
    chat = another("one", "hasty")
    model.queue(tag, chat_stream("The answer is", finish="length"))
    receipt = chat.send(f"tag={tag}")
    visit(place_of(receipt))
    expect(reply(page)).to_contain_text("stopped at the model's limit on output")
    chat.send(REFUND)
    expect(reply_text(page)).to_have_text(words(3))
    expect(reply(page).locator("summary .badge")).to_have_text("expired")


def test_a_file_that_a_tool_made_is_downloaded_and_never_shown_as_a_page(page, visit, another):
    visit(place_of(another("one", "courier").send("tool=label:{}")))
    with page.expect_download() as saved:
        reply(page).get_by_role("button", name="label.svg").click()
    assert Path(saved.value.path()).read_bytes().startswith(b"<svg")
    expect(reply(page).locator("img")).to_have_count(0)
