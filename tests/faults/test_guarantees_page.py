import re

from tests.support import ROOT

PAGE = (ROOT / "docs/guarantees.md").read_text()


def test_every_test_that_the_page_names_exists():
    sources = "\n".join(path.read_text() for path in (ROOT / "tests").glob("*/test_*.py"))
    defined = set(re.findall(r"^(?:async )?def (test_\w+)", sources, re.MULTILINE))
    assert set(re.findall(r"`(test_\w+)`", PAGE)) - defined == set()


def test_every_guarantee_and_fault_names_a_test():
    tables = re.findall(r"\| Held by \|\n\|[-|]+\n((?:\|.*\n)+)", PAGE)
    assert tables
    assert [row for table in tables for row in table.splitlines() if "`test_" not in row] == []
