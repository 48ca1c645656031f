"""Flower beside the console, as `dev` starts them."""

import re

from playwright.sync_api import expect

from tests.cli.test_dev import flower_of
from tests.support import Cluster, http
from tests.support.browser import chromium
from tests.support.waiting import PATIENCE


def test_flower_shows_the_worker_and_each_attempt_and_the_console_links_to_them(model):
    with Cluster(model=model) as machine, chromium() as browser:
        dev = machine.dev()
        dev.wait_for_log("flue-workers chat")
        flower, (user, password) = flower_of(dev)

        def counts():
            workers = http.get(f"{flower}/workers?json=1", auth=(user, password)).json()["data"]
            return workers[0] if workers else {}

        # Flower knows only of events that come after it has subscribed.
        dev.wait_until(lambda: counts().get("worker-heartbeat"))
        receipts = {name: machine.conversation(name=name).send("tokens=2") for name in ("ada", "bob")}
        dev.wait_until(lambda: counts().get("task-succeeded", 0) >= len(receipts))

        context = browser.new_context(http_credentials={"username": user, "password": password})
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.goto(flower)
        expect(page.get_by_role("row").filter(has_text=counts()["hostname"])).to_contain_text("Online")
        page.goto(f"{flower}/tasks")
        tasks = page.locator("tbody tr")
        for name, receipt in receipts.items():
            expect(tasks.filter(has_text=f"/agents/probe/{name}")).to_contain_text(receipt["submissionId"])
        # Beat has sent a drive every second, and none is listed.
        expect(tasks).to_have_text([re.compile("flue:attempt@v1")] * len(receipts))

        page.goto(re.search(r"Console +(\S+)", dev.log())[1] + "#/conversations")
        page.get_by_role("link", name="probe/ada").click()
        with context.expect_page() as opened:
            page.get_by_role("list", name="Attempts").get_by_role("link", name="Flower").click()
        for fact in (receipts["ada"]["submissionId"], "/agents/probe/ada", "SUCCESS"):
            expect(opened.value.locator("body")).to_contain_text(fact)
