"""Approvals and failures: the console does only what was chosen, and shows only what happened."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.using import (
    REFUND,
    admin,
    button,
    centre,
    in_both_browsers,
    open_requests,
    place_of,
    reply,
    reply_text,
)
from tests.support import until, words

THREE_REFUNDS = " ".join(f'tool=refund:{{"amount":{amount}}}' for amount in (1, 2, 3))


def cards(page):
    return page.locator("article.approval")


def places(locator):
    return [round(each.bounding_box()["y"]) for each in locator.all()]


def answer(chat, at, **body):
    call_id = until(lambda: open_requests(chat))[at]["toolCallId"]
    chat.request("POST", f"/approvals/{call_id}", json=body).raise_for_status()


@in_both_browsers
@pytest.mark.parametrize("where", ["inbox", "chat"])
def test_a_double_click_answers_one_request_and_no_card_moves(page, visit, chat, where):
    receipt = chat.send(THREE_REFUNDS)
    page.set_viewport_size({"width": 1100, "height": 1000 if where == "inbox" else 700})
    visit("/inbox" if where == "inbox" else place_of(receipt))
    expect(cards(page)).to_have_count(3)
    approve = button(cards(page).nth(1), "Approve")
    approve.hover()
    before, point = places(cards(page)), centre(approve)

    page.mouse.dblclick(*point)
    expect(cards(page).nth(1).get_by_role("status")).to_have_text(re.compile(r"^Approved by key …\w+\.$"))
    expect(cards(page).nth(1)).to_be_focused()
    # A slow second click, and a second Enter, find the result and not the next card.
    page.mouse.click(*point)
    page.keyboard.press("Enter")
    assert places(cards(page)) == before

    answer(chat, 0, approved=False, reason="Not today")
    expect(cards(page).first.get_by_role("status")).to_have_text(re.compile("^Denied by .*: Not today"))
    assert places(cards(page)) == before
    assert [each["input"] for each in open_requests(chat)] == [{"amount": 3}]
    chat.abort()
    expect(cards(page).last.get_by_role("status")).to_have_text("It is no longer open.")


def test_a_double_click_on_edit_or_deny_answers_nothing(page, visit, chat):
    visit(place_of(chat.send(REFUND)))
    for label in ("Edit", "Deny"):
        button(page, label).dblclick()
        expect(cards(page).get_by_role("textbox")).to_be_focused()
        page.keyboard.press("Escape")
        expect(cards(page)).to_be_focused()
    assert len(open_requests(chat)) == 1


def test_a_denial_that_comes_too_late_says_so_and_stays(page, visit, chat):
    receipt = chat.send(REFUND)
    visit("/inbox")
    button(page, "Deny").click()
    page.route("**/approvals/*", lambda route: (answer(chat, 0, approved=True), route.continue_()), times=1)
    page.keyboard.press("Enter")
    too_late = re.compile(r"Your answer came too late\.\s+Approved")
    expect(page.get_by_role("alert")).to_have_text(too_late)
    chat.wait(receipt)
    with page.expect_response("**/admin/approvals"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("alert")).to_have_text(too_late)


def test_a_denied_call_reads_as_denied_before_and_after_the_others_run(page, visit, chat):
    visit(place_of(chat.send(THREE_REFUNDS)))
    statuses = reply(page).locator("summary .badge")
    expect(statuses).to_have_text(["waiting"] * 3)
    button(cards(page).first, "Deny").click()
    page.keyboard.press("Enter")
    button(cards(page).nth(1), "Approve").click()
    expect(statuses).to_have_text(["denied", "approved", "waiting"])
    page.reload()
    expect(statuses).to_have_text(["denied", "approved", "waiting"])
    button(page, "Approve").click()
    expect(reply_text(page)).to_have_text(words(3))
    expect(statuses).to_have_text(["denied", "completed", "completed"])


@pytest.mark.parametrize("width", [1100, 800])
def test_new_requests_and_failures_move_no_button(page, visit, another, width):
    def fail(name, status):
        chat = another(name)
        chat.wait(chat.send(f"fail={status}"))

    another("first").send(REFUND)
    fail("broken", 400)
    page.set_viewport_size({"width": width, "height": 900})
    visit("/inbox")
    buttons = button(page, "Approve").first.or_(page.get_by_role("button", name="Retry").first)
    expect(buttons).to_have_count(2)
    before = places(buttons)

    another("second").send(REFUND)
    fail("also", 400)
    fail("otherwise", 401)
    expect(button(page, "Retry all 2")).to_be_visible()
    expect(button(page, "Retry")).to_be_visible()
    expect(cards(page).nth(1) if width > 1000 else button(page, "Show 1 more")).to_be_visible()
    assert places(buttons) == before
    if width < 1000:
        button(page, "Show 1 more").click()
    expect(cards(page).get_by_role("link")).to_have_text(["clerk/first", "clerk/second"])


def test_thirty_failures_take_one_click_and_sixty_requests_start_at_the_oldest(
    page, cluster, visit, chat, another, tag
):
    chat.send(" ".join(f'tool=refund:{{"amount":{amount}}}' for amount in range(60)))
    failing = [another(f"n{n}") for n in range(31)]
    texts = [f"fail=400:30 tag={tag}"] * 30 + ["fail=401"]
    for each, receipt in [(each, each.send(text)) for each, text in zip(failing, texts, strict=True)]:
        each.wait(receipt)
    visit("/inbox")
    expect(cards(page)).to_have_count(50)
    expect(cards(page).first).to_contain_text('"amount": 0')
    button(page, "Show newer").click()
    expect(cards(page).nth(59)).to_contain_text('"amount": 59')

    many, one = (page.get_by_role("article", name=name) for name in ("30 failures", "1 failure of"))
    button(many, "Retry all 30").dblclick()
    expect(many.get_by_role("status")).to_have_text("Retried 30.")
    button(one, "Dismiss").click()
    expect(one.get_by_role("status")).to_have_text("Dismissed 1.")

    def listed(**filters):
        page = admin(cluster, "GET", "/submissions", params={"tenant": tag, "limit": 200, **filters})
        return len(page.json()["submissions"])

    until(lambda: listed(outcome="completed") == 30)
    assert listed() == 1 + 31 + 30
    page.reload()
    expect(page.get_by_text("No failures to look at")).to_be_visible()
    chat.abort()


def test_a_retry_that_fails_again_gets_a_card_of_its_own(page, visit, chat):
    chat.wait(chat.send("fail=400"))
    visit("/inbox")
    button(page, "Retry").click()
    failures = page.get_by_role("article", name="1 failure of")
    expect(button(failures.nth(1), "Retry")).to_be_visible()
    expect(failures.first.get_by_role("status")).to_have_text("Retried 1.")


def test_a_double_click_on_retry_in_a_chat_retries_one_message(page, cluster, visit, chat, tag):
    for _ in range(2):
        chat.wait(receipt := chat.send(f"fail=400:2 tag={tag}"))
    visit(place_of(receipt))
    expect(button(page, "Retry")).to_have_count(2)
    button(page, "Retry").first.dblclick(delay=150)
    expect(reply_text(page)).to_have_text(words(3))
    expect(button(page, "Retry")).to_have_count(1)
    assert admin(cluster, "GET", f"/instances/{receipt['uid']}").json()["submissions"] == 3
