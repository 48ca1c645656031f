"""`@flue/react` in Chromium, on a page from another origin that holds only a browser token."""

import subprocess
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support import ROOT, words

NPM = ROOT / "tests/npm"


def test_a_page_streams_reloads_and_approves_across_a_worker_kill(
    page, site, conversation, tag, replace_worker
):
    folder, origin = site
    bundle = ["react_chat.jsx", "--bundle", "--jsx=automatic", f"--outfile={folder}/chat.js"]
    subprocess.run([NPM / "node_modules/.bin/esbuild", *bundle], cwd=NPM, check=True)
    (folder / "index.html").write_text('<meta charset="utf-8"><main></main><script src="chat.js"></script>')
    token = conversation.request("POST", "/tokens", json={"access": "write"}).json()["token"]
    page.goto(f"{origin}/#{urlencode({'url': conversation.url, 'token': token})}")

    page.get_by_role("textbox").fill(f'tool=refund:{{"amount":5}} tokens=6 hold=3:2 tag={tag}')
    page.keyboard.press("Enter")
    button, reply = page.get_by_role("button"), page.locator(".assistant")
    expect(button).to_have_text('Approve refund {"amount":5}')
    page.reload()
    button.click()
    expect(reply).to_have_text(f"refund: refunded 5{words(3)}")
    replace_worker()
    expect(reply).to_have_text(f"refund: refunded 5{words(6)}")
    expect(page.get_by_role("status")).to_have_text("idle")
    expect(page.locator(".user")).to_have_count(1)
