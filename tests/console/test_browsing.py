"""Finding a conversation, keeping one's place, and seeing the whole deployment."""

import re

from playwright.sync_api import expect

from tests.console.using import TOKEN, button, follow, place_of, reply, reply_text, say, sign_in
from tests.support import Conversation, Proxy, until, words


def top_of(locator):
    return round(locator.bounding_box()["y"])


def test_earlier_messages_a_reload_and_back_keep_the_place_in_a_chat(page, visit, chat):
    for n in range(33):
        receipt = chat.send(f"Number {n}. tokens=1", whenBusy="queue")
    chat.wait(receipt)
    visit(place_of(receipt))
    expect(page.get_by_role("article", name="Reply").last).to_be_in_viewport()
    first_shown, earlier = (
        page.get_by_role("log").get_by_text("Number 3."),
        button(page, "Show earlier messages"),
    )
    earlier.hover()
    top = top_of(first_shown)
    earlier.click()
    expect(page.get_by_role("log").get_by_text("Number 0.")).to_be_attached()
    assert abs(top_of(first_shown) - top) <= 1
    expect(page.get_by_role("log")).to_be_focused()

    until(
        lambda: page.evaluate('Object.values(sessionStorage).some(each => /"chat":[1-9]\\d\\d/.test(each))')
    )
    page.reload()
    expect(first_shown).to_be_in_viewport()
    follow(page, "Inbox")
    expect(first_shown).to_be_hidden()
    page.go_back()
    expect(first_shown).to_be_in_viewport()
    assert abs(top_of(first_shown) - top) <= 1


def test_back_and_a_reload_keep_the_place_in_a_long_list(page, cluster, visit, key):
    chats = [Conversation.at(cluster.url, "clerk", f"n{n:02}", token=key["key"]) for n in range(55)]
    for chat, receipt in [(chat, chat.send("tokens=1")) for chat in chats]:
        chat.wait(receipt)
    visit("/conversations")
    button(page, "Show older").click()
    rows = page.locator("tbody").get_by_role("link")
    row = page.get_by_role("link", name=rows.nth(52).inner_text())
    row.click()
    expect(reply_text(page)).to_have_text(words(1))
    page.go_back()
    expect(row).to_be_in_viewport()
    top = top_of(row)
    page.reload()
    expect(row).to_be_in_viewport()
    assert top_of(row) == top
    follow(page, "Inbox")
    follow(page, "Conversations")
    expect(rows.first).to_be_in_viewport()


def test_search_finds_a_later_message_and_the_list_follows_activity(page, cluster, visit, chat, key):
    chat.ask("Hello")
    Conversation.at(cluster.url, "clerk", "bob", token=key["key"]).ask("Good day")
    chat.ask("This is Émile, about a kettle")
    visit("/conversations")
    rows = page.locator("tbody").get_by_role("link")
    expect(rows).to_have_text(["clerk/ada", "clerk/bob"])
    for text, found in (("émile", "ada"), ("good ", "bob"), ("kettle", "ada")):
        page.get_by_role("searchbox", name="Search").fill(text)
        expect(rows).to_have_text([f"clerk/{found}"])


def test_no_row_moves_under_a_moving_pointer(page, visit, chat, another):
    chat.ask("Hello")
    another("bob").ask("Hello")
    visit("/conversations")
    rows = page.locator("tbody").get_by_role("link")
    expect(rows).to_have_text(["clerk/bob", "clerk/ada"])
    page.evaluate("""window.moving = setInterval(() =>
        document.querySelector("tbody").dispatchEvent(new Event("pointermove", {bubbles: true})), 20)""")
    rows.first.hover()
    chat.ask("Hello again")
    expect(page.locator("tbody tr").last.get_by_role("cell").nth(2)).to_have_text("2")
    page.evaluate("clearInterval(moving)")
    expect(rows).to_have_text(["clerk/ada", "clerk/bob"])


def test_the_operators_overview_covers_every_tenant_until_one_is_picked(page, cluster, visit, chat, key, tag):
    Conversation.at(cluster.url, "courier", "one", token=key["key"]).ask("tokens=2")
    cluster.conversation("clerk").ask("tokens=2")
    visit("/", TOKEN)
    usage = page.get_by_role("region", name="Usage")
    expect(usage).to_contain_text(re.compile("All tenants.*clerk", re.S))
    expect(usage).to_contain_text("courier")
    page.get_by_label("Tenant").select_option(tag)
    expect(usage.locator("tbody td:first-child")).to_have_text(["courier"])
    expect(page.get_by_role("img", name="Outcomes: 1 completed · 0 failed · 0 aborted")).to_be_visible()


def test_an_outage_shows_one_banner_which_clears(page, cluster, chat, key):
    chat.wait(receipt := chat.send("tokens=1"))
    page.set_viewport_size({"width": 1400, "height": 800})
    with Proxy(cluster.url) as proxy:
        page.goto(f"{proxy.url}/console#{place_of(receipt)}")
        sign_in(page, key["key"])
        expect(page.get_by_text("Attempt 1")).to_be_visible()
        proxy.cut()
        button(page, "Export as JSON").click()
        say(page, "tokens=2")
        unconfirmed = page.get_by_text("The server did not confirm this.")
        expect(unconfirmed).to_have_count(2)
        expect(page.get_by_role("alert")).to_have_text([re.compile("The server cannot be reached")])
        proxy.restore()
        expect(page.get_by_role("alert").or_(unconfirmed)).to_have_count(0)
        expect(page.get_by_role("textbox", name="Message")).to_have_value("tokens=2")


def test_a_failed_callback_leads_from_the_inbox_to_its_steps(page, cluster, visit, key):
    Conversation.at(cluster.url, "courier", "one", token=key["key"]).ask("tool=plan_round:{}")
    visit("/inbox")
    failure = page.get_by_role("article", name="1 failure of courier")
    expect(failure).to_contain_text("Callback drive_round")
    failure.get_by_role("link").click()
    callbacks = page.get_by_role("region", name="Scheduled callbacks")
    callbacks.get_by_text("load van").click()
    expect(callbacks).to_contain_text('"parcels": 3')


def test_a_conversation_is_renamed_and_found_by_its_title_and_shows_its_user(page, visit, chat):
    sent = chat.request("POST", json={"kind": "user", "body": "Hello"}, headers={"Flue-Subject": "grace"})
    visit(place_of(sent.json()))
    expect(page.get_by_role("heading", level=1)).to_contain_text("grace")
    button(page, "Rename").click()
    page.get_by_label("Title").fill("Broken kettle")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_text("Broken kettle")).to_be_visible()
    follow(page, "Conversations")
    with page.expect_response("**/admin/instances?search=*"):
        page.get_by_role("searchbox", name="Search").fill("kettle")
    expect(page.locator("tbody")).to_contain_text("Broken kettle")


def test_a_workflow_is_started_sent_its_event_and_read_step_by_step(page, visit):
    visit("/chat")
    page.get_by_role("radio", name="audit").check()
    say(page, "2")
    expect(page.get_by_text("helper: 2 of 2 done, 1 failed")).to_be_visible()
    button(page, "Send verdict").click()
    page.get_by_label("Body, as JSON").fill('"Sound"')
    button(page.get_by_role("dialog"), "Send").click()
    expect(reply(page).locator("> .value")).to_contain_text("Sound")

    follow(page, "Timeline")
    spans = page.locator(".span-row")
    expect(page.get_by_text("1 to 100 of 105 spans")).to_be_visible()
    spans.first.click()
    expect(spans.first).to_contain_text(re.compile('fetch.*"shops": 2', re.S))
    button(page, "Later").click()
    expect(spans).to_contain_text(["check-99", "helper/shop-", "helper/shop-", "cool-off", "verdict"])
    for span in spans.all()[3:]:
        expect(span.get_by_role("img")).to_have_accessible_name("completed")
    page.get_by_label("Only failed").check()
    expect(spans).to_have_text([re.compile("helper/shop-1")])
    follow(page, "helper: failed")
    expect(page.get_by_role("heading", level=1)).to_contain_text("helper/shop-1")
    expect(page.get_by_text("reported to its parent")).to_be_visible()
