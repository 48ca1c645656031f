"""The code in the README and the docs runs. `pages` says how, and how to mark a block that cannot."""

import os
import socket

import pytest

from tests.docs import pages
from tests.support import ROOT

PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if pages.blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_python_runs(page, model, monkeypatch, tmp_path, request):
    for name in [name for name in os.environ if name.startswith("FLUE_")]:
        monkeypatch.delenv(name)
    # Defining an agent needs a key, and no block may reach a real provider.
    for provider, url in (("OPENAI", model.url), ("ANTHROPIC", model.origin)):
        monkeypatch.setenv(f"{provider}_API_KEY", "any")
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
    ports = [model.port]
    if any(block.runs and "FLUE_URL" in block.source for block in pages.blocks(page)):
        cluster = request.getfixturevalue("make_cluster")("examples/assistant.py").start()
        monkeypatch.setenv("FLUE_URL", cluster.url)
        ports.append(cluster.apis[0].port)
    connect = socket.socket.connect

    def to_our_servers_only(sock, address):
        if address not in [("127.0.0.1", port) for port in ports]:
            pytest.fail(f"A block connects to {address}. If it needs a server, mark it `python no-run`.")
        connect(sock, address)

    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(socket.socket, "connect", to_our_servers_only)
        pages.run(page)


@pytest.mark.parametrize(
    ("markdown", "error"),
    [
        ("```python\nx = 0\n```\n\n- Then:\n  ```python\n  1 / x\n  ```", ZeroDivisionError),
        ("```python\nasync def test_it():\n    assert False\n```", AssertionError),
        ("```python no-run\nfrom flue_workers import Missing\n```", ImportError),
        ("```python no-run\nawait (\n```", SyntaxError),
    ],
)
def test_a_broken_block_is_noticed(markdown, error, tmp_path):
    (page := tmp_path / "page.md").write_text(markdown)
    with pytest.raises(error):
        pages.run(page)
