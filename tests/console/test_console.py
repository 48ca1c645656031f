"""The console in a browser, over a real API and worker."""

import json
import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.console.using import (
    PIXEL,
    REFUND,
    TOKEN,
    admin,
    button,
    call,
    follow,
    place_of,
    reply,
    reply_text,
    say,
    sign_in,
)
from tests.support import HOLD, Conversation, Proxy, Raw, chat_stream, free_port, http, until, words
from tests.support.cluster import live_workers


def test_its_files_are_public_and_under_a_strict_policy(cluster):
    index = http.get(f"{cluster.url}/console", follow_redirects=True)
    policy = dict(rule.split(" ", 1) for rule in index.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"
    assert policy["img-src"] == "'self' blob:"
    assert http.get(index.url, headers={"If-None-Match": index.headers["ETag"]}).status_code == 304
    for name in ("..%2Ffiles.py", "js", "%00"):
        assert http.get(f"{cluster.url}/console/{name}").status_code == 404


def test_a_credential_stays_in_the_tab_and_out_of_urls(page, cluster, key, chat):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{cluster.url}/console#{place_of(chat.send('tokens=2'))}")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    sign_in(page, key["key"])
    expect(reply_text(page)).to_have_text(words(2))
    assert not [url for url in urls if key["key"] in url]
    assert page.evaluate("localStorage.length + document.cookie.length") == 0

    button(page, "Sign out").click()
    expect(page.get_by_label("Token or key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
    sign_in(page, key["key"])
    expect(reply(page)).to_be_visible()
    admin(cluster, "DELETE", f"/keys/{key['id']}")
    expect(page.get_by_text("no longer accepted")).to_be_visible()
    # A poll may still go out after the credential has been dropped.
    page.evaluate("""async () => {
        const api = await import(new URL("api.js", document.querySelector("script[src$='main.js']").src));
        await api.get("/admin/me").catch(() => {});
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    }""")
    assert page.get_by_text("no longer accepted").is_visible()


def test_a_reply_streams_as_markdown_and_carries_on_after_a_reload(page, visit, model, tag):
    model.queue(
        tag,
        chat_stream({"reasoning_content": "Sum them."}, call("add", a=2, b=3), finish="tool_calls"),
        chat_stream("It is **five**", HOLD, ".\n\n| a | b |\n|-|-|\n| 2 | 3 |\n\n- `done`"),
    )
    visit("/chat")
    say(page, f"tag={tag}")
    expect(reply_text(page).locator("strong")).to_have_text("five")
    page.get_by_role("textbox", name="Message").fill("A draft")

    page.reload()
    expect(reply_text(page)).to_have_text("It is five")
    expect(button(page, "Stop")).to_be_visible()
    model.release(tag)
    expect(reply_text(page).get_by_role("cell")).to_have_text(["2", "3"])
    expect(reply_text(page).locator("p")).to_have_text("It is five.")
    expect(button(page, "Stop")).to_be_hidden()
    expect(page.get_by_role("textbox", name="Message")).to_have_value("A draft")
    expect(reply(page).locator("summary").first).to_contain_text("Sum them.")
    reply(page).get_by_text("add", exact=True).click()
    expect(reply(page).locator("details pre").last).to_have_text("5")


def test_a_reply_outlives_its_worker_and_the_timeline_shows_the_takeover(
    page, cluster, visit, chat, model, tag
):
    model.queue(tag, chat_stream("One **bold ", HOLD), chat_stream("stroke** here."))
    receipt = chat.send(f"tag={tag}")
    courier = Conversation.at(cluster.url, "courier", "one", token=chat.token)
    shipment = courier.send("tool=ship:{}")
    visit(place_of(receipt))
    expect(reply_text(page)).to_contain_text("bold")
    until(lambda: courier.parts("data-shipping"))
    cluster.workers[-1].kill()
    cluster.worker(wait=False)

    # The emphasis spans the cut, so it shows only if the two parts are rendered as one text.
    expect(reply_text(page)).to_have_text("One bold stroke here.")
    chat.wait(receipt)
    page.reload()
    expect(reply_text(page).locator("strong")).to_have_text("bold stroke")
    follow(page, "Timeline")
    attempts = page.get_by_role("list", name="Attempts").get_by_role("listitem")
    first, second = chat.submission(receipt)["attempts"]
    expect(attempts).to_contain_text([first["worker"], second["worker"]])
    expect(attempts.first).to_contain_text("The worker was lost. Taken over")
    expect(attempts.first.get_by_role("img")).to_have_accessible_name(re.compile("^interrupted"))
    expect(attempts.last.get_by_role("img")).to_have_accessible_name(re.compile("^completed.* 11 tokens"))

    # The same kill cut off a call on which a person must rule.
    follow(page, "Inbox")
    button(page.get_by_role("article", name="ship was cut off"), "Give result").click()
    page.get_by_label("Result, as JSON").fill('"It had gone"')
    button(page, "Give result").click()
    courier.wait(shipment)
    assert courier.tools()[0]["output"] == "It had gone"


def test_text_that_a_model_retry_takes_back_leaves_the_page(page, visit, chat, model, tag):
    receipt = chat.send(f"tokens=5 hold=2:1 cut=3:1 tag={tag}")
    visit(place_of(receipt))
    expect(reply_text(page)).to_have_text(words(2))
    model.release(tag)
    expect(reply_text(page)).to_have_text(words(5))


def test_stop_ends_the_reply_and_what_is_queued_behind_it(page, visit, chat, tag):
    receipt = chat.send(f"tokens=6 hold=2 tag={tag}")
    visit(place_of(receipt))
    expect(reply_text(page)).to_have_text(words(2))
    say(page, "And another thing")
    expect(page.get_by_role("article", name="Queued")).to_have_text("And another thing")
    button(page, "Stop").click()
    expect(page.get_by_text("The submission was aborted.")).to_have_count(2)
    expect(page.get_by_role("article", name="User").last).to_have_text(
        re.compile("And another thing.*not answered")
    )
    expect(button(page, "Stop")).to_be_hidden()
    assert chat.wait(receipt)["outcome"] == "aborted"


def test_attachments_go_both_ways_with_the_credential(page, visit):
    visit("/chat")
    page.locator("input[type=file]").set_input_files(
        [
            {"name": "dot.png", "mimeType": "image/png", "buffer": PIXEL},
            {"name": "bill.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1.4"},
            {"name": "notes.csv", "mimeType": "text/csv", "buffer": b"a,b"},
            {"name": "blank.txt", "mimeType": "text/plain", "buffer": b""},
        ]
    )
    expect(page.get_by_role("alert")).to_have_text("blank.txt is empty.")
    say(page, "tokens=1")
    expect(page.get_by_role("img", name="dot.png")).to_have_js_property("naturalWidth", 1)
    with page.expect_download() as saved:
        page.get_by_role("button", name="bill.pdf").click()
    assert Path(saved.value.path()).read_bytes() == b"%PDF-1.4"
    expect(page.get_by_role("button", name="notes.csv")).to_be_visible()


def test_a_call_is_approved_with_every_digit_of_its_edited_input(page, visit, chat):
    large = 2**63 - 1
    receipt = chat.send(f'tool=refund:{{"amount":{large}}}')
    visit(place_of(receipt))
    card = page.get_by_role("article", name="refund needs approval")
    expect(card).to_contain_text(str(large))
    button(card, "Edit").click()
    card.get_by_role("textbox").fill("{oops")
    button(card, "Approve").click()
    expect(card.get_by_role("alert")).to_contain_text("not valid JSON")
    card.get_by_role("textbox").fill(json.dumps({"amount": large - 2}))
    button(card, "Approve").click()
    expect(reply_text(page)).to_have_text(words(3))
    expect(page.get_by_role("article", name="refund is closed")).to_contain_text("Edited and approved")
    call_row = reply(page).locator("details")
    call_row.click()
    expect(call_row).to_contain_text(
        re.compile(rf"edited.*by key.*{large - 2}.*before the edit.*{large}", re.S)
    )
    assert chat.tools()[0]["output"] == f"refunded {large - 2}"


def test_a_sub_agents_call_is_approved_from_its_parents_chat(page, visit, chat):
    task = json.dumps({"agent": "helper", "task": REFUND}, separators=(",", ":"))
    receipt = chat.send(f"tool=delegate:{task}")
    visit(place_of(receipt))
    expect(page.get_by_text("From clerk/ada")).to_be_visible()
    button(page, "Approve").click()
    assert chat.wait(receipt)["outcome"] == "completed"


def test_data_parts_show_and_a_waiting_call_is_given_its_result(page, cluster, visit, key, model, tag):
    courier, judge = (
        Conversation.at(cluster.url, agent, "one", token=key["key"]) for agent in ("courier", "judge")
    )
    visit(place_of(courier.send('tool=collect:{"parcel":"P-7"}')))
    expect(reply(page).locator("> .value")).to_contain_text(re.compile("progress.*P-7", re.S))
    button(page, "Give result").click()
    page.get_by_label("Result, as JSON").fill('"signed for"')
    button(page, "Give result").click()
    expect(reply_text(page)).to_have_text(words(3))
    assert courier.tools()[0]["output"] == "signed for"

    model.queue(tag, chat_stream(call("final_result", score=9), finish="tool_calls"))
    page.goto(f"{cluster.url}/console/#{place_of(judge.send(f'tag={tag}'))}")
    expect(reply(page).locator("> .value")).to_contain_text(re.compile('output.*"score": 9', re.S))


def test_the_operator_denies_and_retries_in_another_tenant_from_the_inbox(
    page, cluster, visit, chat, key, tag
):
    asking, failing = chat.send(REFUND), Conversation.at(cluster.url, "clerk", "bob", token=key["key"])
    failed = failing.wait(failing.send(f"tokens=2 fail=400:1 tag={tag}"))
    visit(f"/inbox?tenant={tag}", TOKEN)

    request = page.get_by_role("region", name="Pending approvals").get_by_role("article").filter(has_text=tag)
    button(request, "Deny").click()
    request.get_by_role("textbox").fill("Too much")
    page.keyboard.press("Enter")
    expect(request.get_by_role("status")).to_have_text(re.compile("^Denied.*: Too much"))
    chat.wait(asking)
    assert "Too much" in json.dumps(chat.tools())

    failure = (
        page.get_by_role("region", name="Failed submissions").get_by_role("article").filter(has_text=tag)
    )
    expect(failure).to_contain_text(failed["error"]["message"])
    button(failure, "Retry").click()
    expect(failure.get_by_role("status")).to_have_text("Retried 1.")
    failure.get_by_role("link").click()
    page.get_by_role("link", name="Chat", exact=True).click()
    expect(reply_text(page)).to_have_text(words(2))


def test_a_tenant_searches_and_filters_only_its_own_conversations(page, cluster, visit, chat, key):
    cluster.conversation("clerk").send("Somebody else's kettle")
    visit("/conversations")
    expect(page.get_by_text("No conversations yet")).to_be_visible()
    chat.send("My kettle leaks")
    Conversation.at(cluster.url, "clerk", "a/b c", token=key["key"]).send(REFUND)
    page.reload()
    rows = page.locator("tbody").get_by_role("link")
    expect(rows).to_have_text(["clerk/a/b c", "clerk/ada"])

    page.get_by_role("searchbox", name="Search").fill("KETTLE")
    expect(rows).to_have_text(["clerk/ada"])
    page.get_by_label("Status").select_option("waiting")
    follow(page, "Clear the filters")
    expect(page.get_by_role("searchbox", name="Search")).to_have_value("")
    page.get_by_label("Status").select_option("waiting")
    page.reload()
    expect(rows).to_have_text(["clerk/a/b c"])
    rows.click()
    expect(button(page, "Approve")).to_be_visible()


def test_the_tree_is_live_and_deletes_a_branch_by_keyboard(page, cluster, visit, key):
    def socket(path=""):
        return connect(
            f"{cluster.url.replace('http', 'ws')}/agents/team/t{path}?token={key['key']}", proxy=None
        )

    nodes, inspector = page.get_by_role("treeitem"), page.get_by_role("region", name="Selected instance")
    with socket("/sub/member/a"):
        visit("/conversations")
        follow(page, "team/t")
        expect(nodes).to_contain_text(["team/t", "member/a"])
        with socket("/sub/member/a/sub/member/b"):
            expect(nodes.nth(2)).to_contain_text(re.compile("member/b.*1 socket"))
        expect(nodes.nth(2)).not_to_contain_text("socket")

        nodes.first.press("ArrowDown")
        expect(inspector).to_contain_text(
            re.compile(r'member/a.*"visits": 1.*digest\("news"\)every 2 h', re.S)
        )
        page.keyboard.press("ArrowLeft")
        expect(nodes).to_have_count(2)
        page.keyboard.press("ArrowRight")
        expect(nodes).to_have_count(3)

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(button(page.get_by_role("dialog"), "Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Delete a")).to_be_focused()
    button(page, "Delete a").press("Enter")
    button(page, "Delete").press("Enter")
    expect(nodes).to_have_count(1)

    team = Conversation.at(cluster.url, "team", "t", token=key["key"])
    assert team.request("GET", "/children").json() == {"children": []}
    team.request("DELETE")
    expect(page.get_by_text("This conversation does not exist")).to_be_visible()


def test_a_conversation_is_aborted_exported_and_given_a_sub_agent(page, visit, chat):
    receipt = chat.send(REFUND)
    visit(place_of(receipt, "timeline"))
    expect(page.get_by_text("its call to refund")).to_be_visible()
    button(page, "Abort").click()
    assert chat.wait(receipt)["outcome"] == "aborted"
    with page.expect_download() as saved:
        button(page, "Export as JSON").click()
    assert json.loads(Path(saved.value.path()).read_text())["messages"] == chat.history()["messages"]

    follow(page, "Sub-agents")
    follow(page, "New sub-agent")
    page.get_by_label("Conversation name").fill("aide")
    say(page, "tokens=2")
    expect(reply_text(page)).to_have_text(words(2))
    assert chat.child("helper", "aide").text() == words(2)


def test_the_keyboard_alone_starts_a_chat_and_approves_a_call(page, visit):
    def tab_to(target, key="Tab"):
        expect(target).to_be_visible()
        for _ in range(20):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press(key)
        pytest.fail(f"{key} does not reach {target}")

    visit("/")
    tab_to(page.get_by_role("link", name="New chat"))
    expect(page.get_by_role("textbox", name="Message")).to_be_focused()
    page.keyboard.type("Please")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type(f"{REFUND}\n")
    tab_to(button(page, "Approve"), "Shift+Tab")
    expect(reply_text(page)).to_have_text(words(3))
    assert page.get_by_role("article", name="User").inner_text() == f"Please\n{REFUND}"


def test_every_page_fits_a_phone(page, cluster, visit, key):
    wide = "W" * 200
    receipt = Conversation.at(cluster.url, "clerk", wide, token=key["key"]).send(f"{wide} {REFUND}")
    page.set_viewport_size({"width": 360, "height": 640})
    visit("/", TOKEN)
    landmarks = {
        "/": "Slots in use",
        "/chat": "Conversation name",
        "/conversations": wide,
        "/inbox": wide,
        place_of(receipt): "needs approval",
        place_of(receipt, "timeline"): "Attempt 1",
        place_of(receipt, "tree"): "Schedules",
    }
    for place, landmark in landmarks.items():
        page.goto(f"{cluster.url}/console/#{place}")
        expect(page.get_by_text(landmark).first).to_be_visible()
        expect(page.get_by_role("link", name="Inbox").first).to_be_in_viewport()
        overflowing = page.locator("html, main, .scroller, .conversation > .scrolls").evaluate_all(
            "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
        )
        assert not overflowing, place


def test_markup_stays_text_and_nothing_is_fetched_for_it(page, cluster, visit, key, model, tag):
    elsewhere = f"{model.origin}/elsewhere"
    markup = f'<img src="{elsewhere}" onerror="document.title=1"><script>document.title=1</script>'
    links = f"![chart]({elsewhere}) ![own](/healthz) [run](javascript:document.title=1) [fine]({elsewhere})"
    model.queue(
        tag,
        chat_stream({"reasoning_content": markup}, call("add", a=markup), finish="tool_calls"),
        chat_stream(f"{markup}\n\n{links}"),
    )
    receipt = Conversation.at(cluster.url, "clerk", markup, token=key["key"]).send(f"{markup} tag={tag}")
    urls = []
    page.context.on("request", lambda request: urls.append(request.url))
    visit(place_of(receipt))

    expect(reply_text(page)).to_contain_text(markup)
    expect(reply_text(page).get_by_role("link").last).to_have_text("fine")
    for summary in reply(page).locator("summary").all():
        summary.click()
    expect(reply(page).locator("details .markdown")).to_have_text(markup)
    for holder in (page.get_by_role("heading", level=1), page.get_by_role("article", name="User")):
        expect(holder).to_contain_text(markup)
    expect(page.locator("main img, main script, [role=log] a:not([href^='http://127.0.0.1'])")).to_have_count(
        0
    )
    follow(page, "Conversations")
    expect(page.locator("tbody")).to_contain_text(markup)
    expect(page.locator("main img, main script")).to_have_count(0)
    assert all(url.startswith(cluster.url) and "healthz" not in url for url in urls)


def test_the_overview_charts_outcomes_and_recovers_from_an_outage(page, cluster, visit, chat, model, tag):
    chat.ask("tokens=2")
    model.queue(tag, Raw.json({"error": {"message": "No."}}, 400))
    chat.wait(chat.send(f"tag={tag}"))
    page.route("**/admin/overview*", lambda route: route.abort())
    visit("/")
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    page.unroute("**/admin/overview*")
    page.get_by_label("Period").select_option("Last 5 minutes")
    expect(page.get_by_role("img", name="Outcomes: 1 completed · 1 failed · 0 aborted")).to_be_visible()
    expect(page.locator("canvas")).to_have_count(4)
    expect(page.get_by_role("region", name="Usage").get_by_role("cell").first).to_have_text("clerk")
    expect(page.get_by_role("region", name="Workers")).to_be_hidden()

    button(page, "Sign out").click()
    sign_in(page, TOKEN)
    [worker] = admin(cluster, "GET", "/workers").json()["workers"]
    expect(page.get_by_role("region", name="Workers")).to_contain_text(worker["name"])


def test_the_theme_follows_the_system_until_it_is_switched(page, visit):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    visit("/inbox")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    button(page, "Switch between light and dark").click()
    page.reload()
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
    assert not is_dark()
    page.emulate_media(color_scheme="light")


def test_it_works_under_a_prefix_with_no_credential_and_through_a_dropped_stream(page, cluster, model, tag):
    port = free_port()
    site = cluster.spawn(
        "-m", "tests.console.mounted", port, program=sys.executable, env={"FLUE_TOKEN": None}
    )
    url = f"http://127.0.0.1:{port}/tools/flue"
    site.wait_until(lambda: live_workers(url) > 0)
    with Proxy(url) as proxy:
        page.goto(f"{proxy.url}/console#/chat")
        say(page, f"tokens=6 hold=3 tag={tag}")
        expect(reply_text(page)).to_have_text(words(3))
        proxy.cut()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        model.release(tag)
        proxy.restore()
        expect(reply_text(page)).to_have_text(words(6))
        expect(page.get_by_role("alert")).to_be_hidden()
    site.kill()
