"""Finds the Python blocks of a Markdown page, and runs them as one module.

A page's blocks run in order, so a later one may use an earlier one's names. Then each `test_` function
that they define is called, and each `App` is checked. A page that reads $FLUE_URL finds
examples/assistant.py served there. A block that cannot run by itself is marked `python no-run` on its
opening fence. It must still compile, and its imports from this project must exist.
"""

import ast
import asyncio
import inspect
import re
import sys
import textwrap
from dataclasses import dataclass
from types import ModuleType

from flue_workers import App

_FENCED = re.compile(
    r"^[ \t]*(?P<fence>`{3,})(?P<info>[^\n`]*)\n(?P<code>.*?)^[ \t]*(?P=fence)[ \t]*$", re.M | re.S
)
_OURS = ("flue_workers", "flue_api")


@dataclass
class Block:
    #: Padded with blank lines, so that a traceback gives the page's line numbers.
    source: str
    runs: bool


def blocks(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(
            "\n" * text.count("\n", 0, match.start("code")) + textwrap.dedent(match["code"]),
            "no-run" not in info,
        )
        for match in _FENCED.finditer(text)
        if (info := match["info"].split())[:1] in (["python"], ["py"])
    ]


def run(page):
    module = sys.modules["docs_page"] = ModuleType("docs_page")
    try:
        for block in blocks(page):
            _execute(ast.parse(block.source) if block.runs else _our_imports(block, page), page, vars(module))
        for name, value in list(vars(module).items()):
            if isinstance(value, App):
                value.check()
            elif name.startswith("test_") and inspect.isfunction(value):
                _finish(value())
    finally:
        del sys.modules["docs_page"]


def _our_imports(block, page):
    nodes = ast.walk(ast.parse(block.source, str(page)))
    imports = [
        node for node in nodes if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_OURS)
    ]
    return ast.Module(imports, [])


def _execute(tree, page, names):
    _finish(eval(compile(tree, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names))


def _finish(result):
    if inspect.iscoroutine(result):
        asyncio.run(result)
