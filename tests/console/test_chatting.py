"""Writing and reading a chat: nothing is said twice, dropped or shown out of order."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from flue_workers.address import Address
from tests.console.using import (
    PIXEL,
    admin,
    button,
    call,
    follow,
    place_of,
    reply_text,
    say,
    sign_in,
)
from tests.support import HOLD, chat_stream, query, words


def message_box(page):
    return page.get_by_role("textbox", name="Message")


def attach(page, name):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "image/png", "buffer": PIXEL})


def attached(page):
    return page.locator(".composer .tag")


def lose_the_next_answer(page):
    """The next POST reaches the server, and fails in the page. Firefox cannot do this with a route."""
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (url, options) => {
            const response = await real(url, options);
            if (options.method !== "POST") return response;
            window.fetch = real;
            throw new TypeError("The connection was lost.");
        };
    }""")


def messages_of(cluster, tenant):
    return admin(cluster, "GET", "/submissions", params={"tenant": tenant}).json()["submissions"]


def test_a_message_sent_during_a_reply_comes_before_its_answer(page, visit, chat, model, tag):
    model.queue(
        tag,
        chat_stream("Adding.", HOLD, call("add", a=2, b=3), finish="tool_calls"),
        chat_stream("Five, and Paris."),
    )
    receipt = chat.send(f"tag={tag}")
    visit(place_of(receipt))
    expect(reply_text(page)).to_have_text("Adding.")
    say(page, "And the capital?")
    expect(page.get_by_role("article", name="Queued")).to_be_visible()
    model.release(tag)
    said, in_order = (
        page.locator(".bubble, .message > .markdown"),
        [f"tag={tag}", "Adding.", "And the capital?", "Five, and Paris."],
    )
    expect(said).to_have_text(in_order)
    chat.wait(receipt)
    page.reload()
    expect(said).to_have_text(in_order)


@pytest.mark.parametrize("is_new", [False, True])
def test_a_message_sent_again_after_a_lost_answer_and_a_reload_is_said_once(
    page, cluster, visit, chat, tag, is_new
):
    visit("/chat" if is_new else place_of(chat.send("tokens=1")))
    lose_the_next_answer(page)
    say(page, "tokens=2")
    expect(page.get_by_text("The server did not confirm this.")).to_be_visible()
    page.reload()
    expect(message_box(page)).to_have_value("tokens=2")
    message_box(page).press("Enter")
    expect(message_box(page)).to_have_value("")
    assert [each["preview"] for each in messages_of(cluster, tag)].count("tokens=2") == 1


def test_a_reload_names_the_files_that_it_loses_and_does_not_repeat_their_message(page, cluster, visit, tag):
    visit("/chat")
    attach(page, "dot.png")
    lose_the_next_answer(page)
    say(page, "tokens=2")
    expect(page.get_by_text("The server did not confirm this.")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Attach dot.png again")).to_be_visible()
    message_box(page).press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("had already been sent")
    assert len(messages_of(cluster, tag)) == 1


def test_files_are_kept_through_another_view_and_through_a_send(page, visit, chat):
    visit(place_of(chat.send("tokens=1")))
    attach(page, "first.png")
    follow(page, "Timeline")
    expect(message_box(page)).to_be_hidden()
    page.get_by_role("link", name="Chat", exact=True).click()
    expect(attached(page)).to_have_text(["first.png"])

    page.route(chat.url, lambda route: (attach(page, "second.png"), route.continue_()), times=1)
    say(page, "tokens=2")
    expect(page.get_by_role("img", name="first.png")).to_be_visible()
    expect(message_box(page)).to_have_value("")
    expect(attached(page)).to_have_text(["second.png"])


def test_any_number_of_tabs_follow_a_chat(page, cluster, visit, chat, key):
    receipt = chat.send("tokens=1")
    visit(place_of(receipt))
    with ExitStack() as stack:
        tabs = [page, *(stack.enter_context(page.context.new_page()) for _ in range(7))]
        for tab in tabs[1:]:
            tab.goto(page.url)
            sign_in(tab, key["key"])
            expect(reply_text(tab)).to_have_text(words(1))
        say(page, "tokens=4")
        for tab in tabs:
            expect(reply_text(tab)).to_have_text(words(4))


def test_a_conversation_whose_agent_is_gone_can_be_read_and_deleted(page, cluster, visit, chat, tag):
    chat.wait(receipt := chat.send("tokens=2"))
    gone = Address.root(tag, "retired", "ada")
    moved = f"agent = 'retired', path = '{gone.path}', address_key = '{gone.key}'"
    query(cluster.database_url, f"UPDATE flue_instances SET {moved} WHERE uid = '{receipt['uid']}'")
    visit(place_of(receipt))
    expect(page.get_by_text("no longer served")).to_be_visible()
    expect(reply_text(page)).to_have_text(words(2))
    expect(message_box(page).or_(page.get_by_role("alert"))).to_be_hidden()
    button(page, "Delete ada").click()
    button(page, "Delete").click()
    expect(page.get_by_text("No conversations yet")).to_be_visible()


def test_the_focus_goes_to_the_message_box_after_stop(page, visit, chat, tag):
    visit(place_of(chat.send(f"tokens=6 hold=2 tag={tag}")))
    expect(reply_text(page)).to_have_text(words(2))
    button(page, "Stop").press("Enter")
    expect(button(page, "Stop")).to_be_hidden()
    expect(message_box(page)).to_be_focused()


def test_a_message_is_edited_and_a_reply_regenerated_in_place(page, visit, chat, model, tag):
    model.queue(tag, chat_stream("Lyon."), chat_stream("Paris."))
    chat.ask(f"tag={tag}")
    chat.wait(receipt := chat.send("tokens=1"))
    visit(place_of(receipt))
    said = page.locator(".bubble, .message > .markdown")
    button(page, "Edit message").last.click()
    page.get_by_label("New text").fill("tokens=2")
    button(page, "Ask again").click()
    expect(said).to_have_text([f"tag={tag}", "Lyon.", "tokens=2", words(2)])

    button(page, "Regenerate").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("everything after it are replaced")
    button(page, "Ask again").dblclick()
    expect(said).to_have_text([f"tag={tag}", "Paris."])
    assert model.calls(tag)["requests"] == 2
